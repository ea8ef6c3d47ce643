import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDir } from './support/postgres.ts';

function cruise(cwd, outputType, from = 'src') {
  const args = [from, '--config', resolve('.dependency-cruiser.cjs'), '--output-type', outputType];
  return spawnSync(resolve('node_modules/.bin/depcruise'), args, { cwd, encoding: 'utf8', maxBuffer: 2 ** 26 });
}

test('the real source is scanned, and runs/ imports no runtime', () => {
  const { modules, summary } = JSON.parse(cruise('.', 'json', 'src/core/runs').stdout);
  const files = readdirSync('src/core/runs', { recursive: true, encoding: 'utf8' }).filter((file) =>
    file.endsWith('.ts'),
  );
  expect(modules.map(({ source }) => source)).toEqual(
    expect.arrayContaining(files.map((file) => `src/core/runs/${file}`)),
  );
  expect(modules.find(({ source }) => source === 'src/core/runs/worker/attempt.ts').dependencies).toContainEqual(
    expect.objectContaining({ resolved: 'src/platform/telemetry/log.ts' }),
  );
  expect(modules.filter(({ source }) => source.startsWith('src/runtimes/'))).toEqual([]);
  expect(summary.violations.map(({ rule, from, to }) => `${rule.name}: ${from} → ${to}`)).toEqual([]);
});

test('only the one HTTP client can make requests', () => {
  const project = scratchDir();
  mkdirSync(join(project, 'src/core/runs'), { recursive: true });
  const clients = ['node:http', 'node:https', 'undici'];
  for (const [index, name] of clients.entries())
    writeFileSync(join(project, `src/core/runs/${index}.ts`), `import '${name}';`);
  expect(cruise(project, 'err').stdout.match(/one-http-client/g)).toHaveLength(clients.length);
});

test('each kind of violation fails the check, even through a type import', () => {
  const violations = [
    ['imports-point-down', 'core/runs/a.ts', 'runtimes/loop/a.ts'],
    ['imports-point-down', 'platform/a.ts', 'core/accounts/a.ts'],
    ['imports-point-down', 'core/runs/b.ts', 'core/tools/chain.ts'],
    ['features-stay-apart', 'features/one/a.ts', 'features/other/a.ts'],
    ['features-are-named-once', 'http/c.ts', 'features/other/a.ts'],
    ['runtimes-stay-apart', 'runtimes/loop/b.ts', 'runtimes/claude-cli/a.ts'],
    ['runtimes-stay-apart', 'runtimes/claude-cli/b.ts', 'runtimes/loop/a.ts'],
    ['edges-stay-apart', 'http/b.ts', 'telegram/a.ts'],
    ['edges-stay-apart', 'telegram/b.ts', 'http/a.ts'],
    ['every-part-has-a-layer', 'app/a.ts', 'stray/a.ts'],
  ];
  const cycle = [
    ['no-cycles', 'core/agents/a.ts', 'core/usage/a.ts'],
    ['no-cycles', 'core/usage/a.ts', 'core/agents/a.ts'],
  ];
  const project = scratchDir();
  for (const [, from, to] of [...violations, ...cycle]) {
    for (const file of [from, to]) mkdirSync(dirname(join(project, 'src', file)), { recursive: true });
    writeFileSync(join(project, 'src', to), 'export type T = 1;\n', { flag: 'a' });
    const up = '../'.repeat(from.split('/').length - 1);
    writeFileSync(join(project, 'src', from), `import type { T as U } from '${up}${to}';\n`, { flag: 'a' });
  }
  const { status, stdout } = cruise(project, 'err');
  expect(status).toBe(violations.length + 1);
  for (const [rule, from, to] of violations) expect(stdout).toContain(`${rule}: src/${from} → src/${to}`);
  expect(stdout).toContain('no-cycles');
});
