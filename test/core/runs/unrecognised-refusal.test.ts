import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { type Hango, startHango } from '../../support/hango.ts';
import { probeTools } from '../../support/probe-tools.ts';
import { invalidRequest } from '../../support/scripted-model-refusals.ts';

const { probe, tools } = probeTools();
let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true, openai: true, tools });
});
beforeEach(() => {
  probe.reset();
  hango.model.reset();
  hango.model.script(({ body, transcript, lastUserText }) => {
    if (JSON.stringify(body.messages).includes('mark-poison')) return invalidRequest('Rule 17 says no.');
    return lastUserText.includes('[hango: compaction]') ? `Gist: ${transcript.match(/mark-\w+/g)?.join()}` : 'ok';
  });
});
afterAll(() => hango.stop());

async function expectRecovery(session_id: string): Promise<void> {
  const run = await hango.admin.run({ session_id, input: 'mark-next' });
  expect(run).toMatchObject({ status: 'succeeded', output: 'ok' });
  expect(run.events.filter(({ type }) => type === 'notice').map(({ data }) => data.code)).toEqual(['history_cut']);
  expect(hango.model.requests.at(-1)?.transcript).toContain('mark-next');
  hango.model.requests.length = 0;
  expect((await hango.admin.run({ session_id })).output).toBe('ok');
  expect(hango.model.requests).toHaveLength(1);
}

test.each(['anthropic', 'openai', 'claude_cli'] as const)(
  'on %s, a message that draws an unrecognised refusal spoils no later turn, and stays in the log',
  async (provider) => {
    const { session_id } = await hango.admin.run({ agent_id: await hango.agent(provider), input: 'mark-tea' });
    const { error } = await hango.admin.run({ session_id, input: 'mark-poison' });
    expect(error).toEqual({
      code: 'provider_misconfigured',
      message: expect.stringContaining('Rule 17'),
      provider_said: expect.stringContaining('Rule'),
    });
    await expectRecovery(session_id);
    expect(hango.model.requests[0].transcript).toContain('mark-tea');
    expect((await hango.admin.messages(session_id)).map(({ text }) => text)).toContain('mark-poison');
  },
);

test("nor does a session's first message, sent twice", async () => {
  const { session_id } = await hango.admin.run({ agent_id: await hango.agent(), input: 'mark-poison' });
  expect((await hango.admin.run({ session_id, input: 'mark-poison' })).error.code).toBe('provider_misconfigured');
  await expectRecovery(session_id);
});

test("nor does a tool's result", async () => {
  probe.act = async () => 'mark-poison';
  hango.model.queue({ calls: [{ name: 'send', input: { text: 'Hello' } }] });
  const { session_id, error } = await hango.admin.run({
    agent_id: await hango.agent('anthropic', { tools: ['send'] }),
  });
  expect(error.code).toBe('provider_misconfigured');
  await expectRecovery(session_id);
  expect(probe.ran).toHaveLength(1);
});

test.each(['tools.0.input_schema: JSON schema is invalid', 'This organization has been disabled.'])(
  'a refusal that is recognised gets one request a turn: %s',
  async (words) => {
    hango.model.script(() => invalidRequest(words));
    const { session_id } = await hango.admin.run({ agent_id: await hango.agent() });
    await hango.admin.run({ session_id });
    expect(hango.model.requests).toHaveLength(2);
  },
);
