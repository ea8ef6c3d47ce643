import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Client } from '../support/client.ts';
import { type Hango, startHango } from '../support/hango.ts';
import { runHango } from '../support/server-process.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango();
});
afterAll(() => hango.stop());

async function play(client: Client) {
  hango.model.queue({ calls: [{ name: 'memory_save', input: { text: 'secret fact' } }] }, 'secret \x1b[2Janswer');
  return client.run({ agent_id: await hango.agent('anthropic', { visibility: 'tenant' }), input: 'secret words' });
}

test("the owner's run is shown with its content", async () => {
  const run = await play(hango.admin);
  const { stdout } = await runHango(['trace', run.id], hango.env);
  expect(stdout).toContain(run.trace_id);
  expect(stdout).toMatch(/accepted .*in the queue.*memory_save: ok in \d.*secret \[2Janswer.*succeeded +end_turn/s);
  expect(stdout).toMatch(/user +secret words/);
  expect(stdout).toMatch(/model call .* \d+ tokens in \(\d+ cached\), \d+ out, \$/);
});

test("a member's run is shown without", async () => {
  const run = await play(await hango.member());
  const { stdout } = await runHango(['trace', run.id, '--json'], hango.env);
  expect(stdout).not.toContain('secret');
  const { steps, usage } = JSON.parse(stdout);
  expect(steps.map(({ type }: { type: string }) => type).join()).toBe(
    'accepted,attempt,model_call,tool_call,model_call,end',
  );
  expect(usage).toEqual(run.usage);
});

test.each([
  ['nonsense', 'That is not a run id'],
  [randomUUID(), 'There is no run'],
])('a wrong id is refused (%#)', async (id, message) => {
  expect(await runHango(['trace', id], hango.env)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});
