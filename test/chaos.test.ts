import { fileURLToPath } from 'node:url';
import { afterEach, expect, test } from 'vitest';
import { scratchDir } from './support/postgres.ts';
import { spawnNode, stopAll, TSX } from './support/server-process.ts';

const CHAOS = fileURLToPath(new URL('../chaos/main.ts', import.meta.url));

afterEach(stopAll);

test('keeps every promise on both runtimes through one fault of each kind', { timeout: 150_000 }, async () => {
  const env = { PATH: process.env.PATH, HOME: scratchDir(), TMPDIR: scratchDir() };
  const { code, stdout, stderr } = await spawnNode([...TSX, CHAOS, '--runs', '60', '--faults', '7'], env).exited;
  expect(stdout).not.toContain('VIOLATED');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/^runs +claude_cli succeeded \d+, main succeeded \d+$/m);
  expect(stdout).toMatch(/^interrupted +\w+ \d+/m);
});
