import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { type Hango, startHango } from '../../../support/hango.ts';

let hango: Hango;
let agent_id: string;

beforeAll(async () => {
  hango = await startHango({ cli: true });
  agent_id = await hango.agent('claude_cli');
});
afterAll(() => hango.stop());
beforeEach(() => hango.model.reset());

function refuseWith(status: number, message: string) {
  const type = status === 403 ? 'permission_error' : 'invalid_request_error';
  hango.model.script(() => ({ status, error: { type, message } }));
}

test.each([
  ['provider_account_refused', 400, 'Your organization or workspace must have data retention enabled.'],
  ['provider_account_refused', 403, 'This organization has been disabled.'],
  ['provider_no_credit', 400, 'You have reached your specified API usage limits.'],
  ['provider_misconfigured', 400, 'A refusal that nobody has seen before.'],
])('%s for a %i keeps the message, tries no other model, and quotes "%s"', async (code, status, words) => {
  refuseWith(status, words);
  const run = await hango.admin.run({ agent_id, input: 'KEPT' });
  expect(run.error).toMatchObject({ code, message: expect.stringContaining(words) });
  // On a 400 that it does not know, the CLI asks again, and then leaves out optional features in two steps.
  expect(hango.model.requests.length).toBeLessThanOrEqual(4);
  expect(new Set(hango.model.requests.map(({ body }) => body.model)).size).toBe(1);
  expect(await hango.admin.messages(run.session_id)).toMatchObject([{ text: 'KEPT' }]);
});

test('an empty credit balance is no usage limit', async () => {
  refuseWith(400, 'Your credit balance is too low to access the Anthropic API.');
  expect((await hango.admin.run({ agent_id })).error.code).toBe('provider_no_credit');
  expect(hango.model.requests).toHaveLength(1);
});

test("the owner is told the provider's words, less what they quote of the conversation", async () => {
  refuseWith(400, 'Unheard-of setting near "Pomegranate".');
  await hango.admin.run({ agent_id: await hango.agent('claude_cli'), input: 'Pomegranate' });
  const told = async () => JSON.stringify(await hango.admin.get('/v1/notifications'));
  await expect.poll(told).toContain('The provider said: Unheard-of setting');
  expect(await told()).not.toContain('Pomegranate');
});
