import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { type Hango, startHango } from '../../support/hango.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true, openai: true });
});
beforeEach(() => {
  hango.model.reset();
  hango.model.script(({ transcript }) =>
    transcript.includes('forbidden') ? { text: 'I can', stopReason: 'refusal' } : 'ok',
  );
});
afterAll(() => hango.stop());

test.each(['anthropic', 'openai', 'claude_cli'] as const)(
  'on %s, a turn that the model declines is withdrawn',
  async (provider) => {
    const { session_id } = await hango.admin.run({ agent_id: await hango.agent(provider), input: 'I like tea' });
    expect((await hango.admin.run({ session_id, input: 'a forbidden thing' })).stop_reason).toBe('refusal');
    expect(await hango.admin.run({ session_id, input: 'and now?' })).toMatchObject({
      stop_reason: 'end_turn',
      output: 'ok',
    });
    expect(hango.model.requests.at(-1)?.transcript).toContain('I like tea');
    expect((await hango.admin.messages(session_id)).map(({ text }) => text)).toEqual([
      'I like tea',
      'ok',
      'and now?',
      'ok',
    ]);
  },
);

test('a note that the model declines spoils one turn only', async () => {
  const { session_id } = await hango.admin.run({ agent_id: await hango.agent() });
  await hango.admin.post('/v1/reminders', { text: 'a forbidden thing', in_minutes: 0.001, session_id });
  await expect.poll(async () => (await hango.admin.get('/v1/notifications')).data).toHaveLength(1);
  const stopReason = async () => (await hango.admin.run({ session_id })).stop_reason;
  expect([await stopReason(), await stopReason()]).toEqual(['refusal', 'end_turn']);
});
