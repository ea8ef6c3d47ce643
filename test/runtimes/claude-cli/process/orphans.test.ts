import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ProcessFolders } from '../../../../src/runtimes/claude-cli/process/orphans.ts';
import { identify, listFromPs } from '../../../../src/runtimes/claude-cli/process/process-tree.ts';
import { scratchDir } from '../../../support/postgres.ts';
import { isRunning } from '../observe.ts';

const DEAD_HANGO = { pid: process.pid, started: 'an earlier process with this pid' };

/** A recorded process that ignores SIGTERM and has a child in a group of its own. */
async function recorded(folders: ProcessFolders) {
  const program = `process.on('SIGTERM', () => {});
    console.log(require('child_process').spawn('sleep', ['20'], { detached: true }).pid);`;
  const leader = spawn(process.execPath, ['-e', program], { detached: true, env: { PATH: process.env.PATH } });
  const child = Number(String(await once(leader.stdout, 'data')));
  const sessionId = randomUUID();
  const [cli, folder] = [(await identify(leader.pid!))!, await folders.create(sessionId)];
  await folders.record(folder, cli);
  onTestFinished(async () => {
    if (await isRunning(child)) process.kill(child);
  });
  return {
    sessionId,
    cli,
    rewrite: (record: object) => writeFileSync(join(folder, 'process.json'), JSON.stringify(record)),
    state: async () => [await isRunning(cli.pid), await isRunning(child), existsSync(folder)],
  };
}

test("the start-up check stops a dead hango's processes, and spares a live one's and a reused pid", async () => {
  const folders = new ProcessFolders(scratchDir());
  const [orphan, owned, stranger] = await Promise.all([recorded(folders), recorded(folders), recorded(folders)]);
  orphan.rewrite({ hango: DEAD_HANGO, cli: orphan.cli });
  stranger.rewrite({ hango: DEAD_HANGO, cli: { ...stranger.cli, started: 'earlier' } });
  await folders.stopOrphans();
  expect(await orphan.state()).toEqual([false, false, false]);
  expect(await owned.state()).toEqual([true, true, true]);
  expect(await stranger.state()).toEqual([true, true, false]);
});

test('clearing a session stops its process and no other', async () => {
  const folders = new ProcessFolders(scratchDir());
  const [own, other] = await Promise.all([recorded(folders), recorded(folders)]);
  await folders.clearSession(own.sessionId);
  expect(await own.state()).toEqual([false, false, false]);
  expect(await other.state()).toEqual([true, true, true]);
});

test('ps, as used where there is no /proc, gives a steady identity and the parent', async () => {
  const [own] = await listFromPs(process.pid);
  expect(own).toEqual({ pid: process.pid, parent: process.ppid, started: expect.stringMatching(/\d\d:\d\d:\d\d/) });
  expect(await listFromPs()).toContainEqual(own);
});
