import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseConfig } from '../../../../src/platform/config/config.ts';
import { createLog } from '../../../../src/platform/telemetry/log.ts';
import { startClaudeCli } from '../../../../src/runtimes/claude-cli/runtime.ts';
import { writeFakeClaude } from '../../../support/fake-claude.ts';
import { type Hango, startHango } from '../../../support/hango.ts';
import { isRunning, sessionOf, watchCounter } from '../observe.ts';

const fake = writeFakeClaude();
let hango: Hango;
let agent_id: string;

beforeAll(async () => {
  hango = await startHango({ cli: true, env: { HANGO_CLAUDE_CLI_PATH: fake.path } });
  agent_id = await hango.agent('claude_cli');
});
afterAll(() => hango.stop());

const runScene = (input: string) => hango.admin.run({ agent_id, input });

test.each([
  ['missing', { HANGO_CLAUDE_CLI_PATH: '/nowhere/claude' }, /HANGO_CLAUDE_CLI_PATH.*npm install/],
  ['too old', { HANGO_CLAUDE_CLI_PATH: writeFakeClaude('old').path }, /2\.1\.320.*2\.1\.321.*claude update/],
  ['without a work folder', { HANGO_CLAUDE_CLI_WORKDIR: `${fake.path}/below` }, /HANGO_CLAUDE_CLI_WORKDIR/],
])('a CLI that is %s stops the start with the remedy', async (_, env, remedy) => {
  await expect(startClaudeCli(parseConfig({ ...hango.env, ...env }), await createLog('silent'))).rejects.toThrow(
    remedy,
  );
});

test('garbage and unknown events are counted and skipped', async () => {
  const errors = watchCounter('parseErrors');
  expect(await runScene('tool-call')).toMatchObject({ status: 'succeeded', iterations: 2 });
  expect(errors).toHaveLength(0);
  expect(await runScene('garbage')).toMatchObject({ status: 'succeeded', output: 'Hello there.' });
  expect(errors).toHaveLength(4);
});

test('the answer is delivered though the result is empty', async () => {
  expect((await runScene('empty-result')).output).toBe('Hello there.');
});

test.each([
  ['error', 'provider_unavailable'],
  ['toolless', 'cli_bridge_failed'],
  ['api-key', 'cli_would_bill_api'],
])('the scene %s fails with %s and no answer', async (scene, code) => {
  expect(await runScene(scene)).toMatchObject({ output: null, error: { code } });
});

test("a crash logs the end of stderr under the run's id, without the token", async () => {
  const run = await runScene('crash');
  const entry = hango.logs.find((line) => line.run_id === run.id && line.stderr);
  expect(run.error.code).toBe('cli_crashed');
  expect(entry).toMatchObject({ level: 40, exit_code: 3, trace_id: run.trace_id });
  expect(entry?.stderr).toMatch(/^x{8000,8192} \*\*\* boom$/);
});

test('each run of one process has its own token, good only while it executes', async () => {
  const status = async ({ url, authorization }: Record<string, string>) => {
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' });
    return (await fetch(url, { method: 'POST', headers: { authorization }, body })).status;
  };
  const run = await hango.admin.start({ session_id: (await runScene('answer')).session_id, input: 'hang' });
  await run.until('text-delta');
  const [old, current] = fake.notes('authorization').slice(-2);
  expect(current).toMatchObject({ pid: old.pid, timeout: 601_000 });
  expect([await status(old), await status(current)]).toEqual([401, 200]);
  await hango.admin.post(`/v1/runs/${run.id}/cancel`);
  await run.finish();
  expect(await status(current)).toBe(401);
  expect(JSON.stringify(hango.logs)).not.toContain(current.authorization.slice(7));
});

test('a CLI that ignores SIGTERM holds up no run, and is gone with its descendants after the grace', async () => {
  await hango.restart({ HANGO_CLAUDE_CLI_IDLE: '0' });
  const exits = watchCounter('exits');
  const lingering = await runScene('linger');
  const stuck = await hango.admin.start({ agent_id, input: 'stubborn' });
  await stuck.until('text-delta');
  await hango.admin.post(`/v1/runs/${stuck.id}/cancel`);
  expect([lingering.status, (await stuck.finish()).status]).toEqual(['succeeded', 'cancelled']);
  expect(exits).toEqual([{ outcome: 'success' }, { outcome: 'killed' }]);

  const pids = fake.notes('child').flatMap(({ pid, child }) => [pid, child]);
  const running = () => Promise.all(pids.map(isRunning));
  await expect.poll(() => fake.notes('ignored')).toHaveLength(2);
  expect((await running()).slice(2)).toEqual([true, true]);
  await expect.poll(running).toEqual([false, false, false, false]);

  // A killed process may not have written its transcript.
  await hango.admin.run({ session_id: lingering.session_id, input: 'answer' });
  const { args, prompt } = fake.notes('prompt').at(-1);
  expect([sessionOf(args)[0], prompt]).toEqual(['--session-id', expect.stringContaining('"user":"linger"')]);
});

test('a silent CLI is stopped', async () => {
  await hango.restart({ HANGO_SILENCE_TIMEOUT: '1s' });
  expect((await runScene('hang')).error.code).toBe('cli_silent');
  await expect.poll(() => isRunning(fake.notes('prompt').at(-1).pid)).toBe(false);
});

test('no prompt is sent without the bridge, which is tried again with a new token', async () => {
  const unreachable = writeFakeClaude('no-bridge');
  await hango.restart({ HANGO_CLAUDE_CLI_PATH: unreachable.path });
  expect((await runScene('answer')).error.code).toBe('cli_bridge_failed');
  expect(new Set(unreachable.notes('authorization').map((note) => note.authorization)).size).toBe(2);
  expect(unreachable.notes('prompt')).toEqual([]);
});
