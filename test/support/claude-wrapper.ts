import { mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Any text makes the CLI behave as on a subscription. */
export const SUBSCRIPTION_TOKEN = 'dummy-subscription-token';

export interface Launch {
  pid: number;
  argv: string[];
  /** As the wrapper received it, plus what a shell adds: `PWD`, and on some systems `SHLVL` and `_`. */
  env: Record<string, string>;
}

export interface ClaudeWrapper {
  /** For `HANGO_CLAUDE_CLI_PATH`. */
  path: string;
  /** The CLI's `HOME`, which holds its transcripts. */
  home: string;
  /** Oldest first, `--version` included. */
  launches(): Launch[];
}

/** Writes a script into `dir` that runs the pinned `claude` binary against a scripted model, under the same pid. */
export function writeClaudeWrapper(
  dir: string,
  modelUrl: string,
  extraEnv: Record<string, string> = {},
): ClaudeWrapper {
  const binary = realpathSync(fileURLToPath(new URL('../../node_modules/.bin/claude', import.meta.url)));
  const [path, home, records] = ['claude', 'claude-home', 'claude-launches'].map((name) => join(dir, name));
  for (const folder of [home, records]) mkdirSync(folder, { recursive: true });
  const order = join(records, 'order');
  writeFileSync(order, '', { flag: 'a' });
  const env = {
    HOME: home,
    ANTHROPIC_BASE_URL: modelUrl,
    CLAUDE_CODE_OAUTH_TOKEN: SUBSCRIPTION_TOKEN,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    // Its own temporary folder is too deep for a socket, which a killed CLI would then leave in /tmp.
    XDG_RUNTIME_DIR: tmpdir(),
    ...extraEnv,
  };
  const script = [
    '#!/bin/sh',
    `printf '%s\\0' "$0" "$@" > ${quote(records)}/$$.argv`,
    `/usr/bin/env -0 > ${quote(records)}/$$.env`,
    `echo $$ >> ${quote(order)}`,
    ...Object.entries(env).map(([name, value]) => `export ${name}=${quote(value)}`),
    `exec ${quote(binary)} "$@"`,
  ];
  writeFileSync(path, `${script.join('\n')}\n`, { mode: 0o755 });

  const read = (file: string, terminator: string) => readFileSync(file, 'utf8').split(terminator).slice(0, -1);
  const launch = (pid: string): Launch => ({
    pid: Number(pid),
    argv: read(join(records, `${pid}.argv`), '\0').slice(1),
    env: Object.fromEntries(read(join(records, `${pid}.env`), '\0').map((entry) => entry.split(/=(.*)/s, 2))),
  });
  return { path, home, launches: () => read(order, '\n').map(launch) };
}

function quote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
