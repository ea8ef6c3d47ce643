import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterEach, expect, test } from 'vitest';
import { scratchDir } from './support/postgres.ts';
import { spawnNode, stopAll, TSX } from './support/server-process.ts';

const DEMO = fileURLToPath(new URL('../scripts/demo.ts', import.meta.url));

afterEach(stopAll);

function startDemo() {
  const TMPDIR = scratchDir();
  const demo = spawnNode([...TSX, DEMO], { PATH: process.env.PATH, HOME: scratchDir(), TMPDIR, NO_COLOR: '1' });
  async function expectNothingLeft() {
    const [, url] = await demo.line(/Listening on (\S+)/);
    await expect(fetch(`${url}/healthz`)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
    expect(readdirSync(TMPDIR).filter((name) => !name.startsWith('tsx-'))).toEqual([]);
  }
  return { ...demo, expectNothingLeft };
}

test('plays a task on each runtime, shows the records, and cleans up', async () => {
  const demo = startDemo();
  const { code, stdout, stderr } = await demo.exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  for (const shown of [
    /The model is scripted/,
    /call +memory_save .*\n +result +Saved as memory/,
    /call +memory_search .*\n.*\n +hango +You told me: The bins go out on Thursday\./,
    /loop +user +Remember that/,
    /claude +assistant +You told me/,
    /loop +tool_call +memory_save +ok/,
    /claude +tool_call +memory_search +ok/,
    /anthropic +2 .*\$0\.\d*[1-9]/,
    /claude_cli +2 .*\$0\.0000/,
  ])
    expect(stdout).toMatch(shown);
  await demo.expectNothingLeft();
});

test('cleans up when it is interrupted', async () => {
  const demo = startDemo();
  await demo.line(/When do the bins go out/);
  expect(await demo.stop('SIGINT')).toMatchObject({ code: 130, stderr: '' });
  await demo.expectNothingLeft();
});
