import { spawnSync } from 'node:child_process';
import { afterAll, expect, test } from 'vitest';
import { runCode } from '../../src/features/code/sandbox.ts';
import { HangoError } from '../../src/platform/errors.ts';
import { inWorker } from '../../src/platform/workers/workers.ts';
import { agentOn, createStage } from '../resilience/stage.ts';
import { stopAll } from '../support/server-process.ts';

afterAll(stopAll);

const ENDLESS = { code: 'for (;;);', files: [] };
const printing = (value: number) => ({ code: `console.log(${value})`, files: [] });
const tooMuch = (_input, limit) => new HangoError('too_much', limit);

test("one person's endless code holds up only their own next work, until it is stopped", async () => {
  const stop = new AbortController();
  const order: string[] = [];
  const note = ({ text }) => order.push(text);
  const endless = runCode(ENDLESS, { owner: 'an', signal: stop.signal }).catch(() => order.push('stopped'));
  const next = runCode(printing(2), { owner: 'an' }).then(note);
  await runCode(printing(1), { owner: 'binh' }).then(note);
  stop.abort();
  await Promise.all([endless, next]);
  expect(order).toEqual(['1', 'stopped', '2']);
});

test('work that passes its time limit is refused', async () => {
  const briefly = inWorker('run-code', { timeoutMs: 100, tooMuch });
  await expect(briefly(ENDLESS, { owner: 'an' })).rejects.toMatchObject({ code: 'too_much', message: 'time' });
});

test("a fault's message, which may quote a file, stays in the worker", async () => {
  const { message } = await inWorker('marzipan', { timeoutMs: 20_000, tooMuch })(null, { owner: 'an' }).catch(
    (error) => error,
  );
  expect(message).toMatch(/^the worker marzipan threw Error\n +at /);
  expect(message).not.toContain('Cannot find');
});

test("a worker has none of the server's settings, and ends when the server is killed", async ({ onTestFinished }) => {
  const stage = await createStage(onTestFinished);
  const node = await stage.spawn();
  stage.model.queue({ calls: [{ name: 'run_code', input: ENDLESS }] });
  await node.start({ agent_id: await agentOn(node) });
  const ps = (...args: string[]) => spawnSync('ps', args, { encoding: 'utf8' }).stdout.trim();
  const find = () =>
    new RegExp(`^ *(\\d+) +${node.pid} .*host\\.worker`, 'm').exec(ps('-A', '-o', 'pid=,ppid=,args='))?.[1];
  await expect.poll(find).toBeDefined();
  const pid = find()!;
  expect(ps('eww', '-o', 'args=', '-p', pid).match(/ \w+=\S*/g)).toEqual([' TZ=UTC']);
  await node.kill();
  // The code's own limit would end it after ten seconds.
  await expect.poll(() => ps('-o', 'args=', '-p', pid), { timeout: 8000 }).not.toContain('host.worker');
});
