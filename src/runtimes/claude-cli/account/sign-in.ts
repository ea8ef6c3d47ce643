import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Config } from '../../../platform/config/config.ts';
import { HangoError } from '../../../platform/errors.ts';
import { createLog } from '../../../platform/telemetry/log.ts';
import { accountError } from '../failures.ts';
import { CliProcess } from '../process/cli-process.ts';
import { findCli, launchArguments, signInLaunch } from '../process/launch.ts';
import { initializeReply } from '../protocol.ts';

const TIMEOUT_MS = 20_000;

const PROBLEMS: Record<string, string> = {
  cli_not_signed_in:
    'is not signed in. Run `claude auth login` as the account that runs hango, or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`.',
  cli_would_bill_api:
    'would bill an API key or a cloud provider, so hango will not use it. Run `claude auth logout`, and sign in with the subscription.',
  cli_crashed: 'did not say how it is signed in. Run `claude` by hand, as the account that runs hango, to see why.',
};

/**
 * The CLI's version, if a run would be on the subscription; otherwise throws the remedy. The process is launched as
 * for a run, so that it picks the same credential, and gets no prompt.
 */
export async function requireSignedIn(config: Config): Promise<string> {
  const { command, env, version } = await findCli(config);
  const cwd = await mkdtemp(join(tmpdir(), 'hango-'));
  const promptFile = join(cwd, 'prompt');
  await writeFile(promptFile, '');
  const args = launchArguments(signInLaunch(), promptFile, 1);
  const cli = new CliProcess([...command, ...args], { cwd, env: { ...env, TMPDIR: cwd } }, await createLog('silent'));
  const timer = setTimeout(() => void cli.stop(), TIMEOUT_MS);
  try {
    const reply = initializeReply.safeParse(await cli.request('initialize').catch(() => undefined)).data;
    const code = reply ? accountError(reply.account)?.code : 'cli_crashed';
    if (code) throw new HangoError(code, `Claude Code ${version} ${PROBLEMS[code]}`);
    return version;
  } finally {
    clearTimeout(timer);
    await cli.stop();
    await rm(cwd, { recursive: true, force: true });
  }
}
