import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Claim } from '../../../src/core/runs/queue/claim.ts';
import { Alerts } from '../../../src/core/runs/reports/alerts.ts';
import { NO_USAGE, type Run } from '../../../src/core/runs/run.ts';
import { wordsIn } from '../../../src/core/words/index.ts';
import type { Client } from '../../support/client.ts';
import { type Hango, MODEL_KEY, startHango } from '../../support/hango.ts';
import { invalidRequest } from '../../support/scripted-model-refusals.ts';

const { alerts, runAlerts } = wordsIn('en');
const NO_CREDIT = 'Your credit balance is too low to access the Anthropic API.';
const RETENTION = 'In order to access this model, your organization or workspace must have data retention enabled.';
const after = vi.spyOn(Alerts.prototype, 'after');

let hango: Hango;
let member: Awaited<ReturnType<Hango['member']>>;
let agent_id: string;
beforeAll(async () => {
  hango = await startHango();
  member = await hango.member();
  agent_id = await sharedAgent();
});
beforeEach(async () => {
  hango.model.reset();
  await hango.sql('truncate told, deliveries');
});
afterAll(async () => {
  after.mockRestore();
  await hango.stop();
});

const sharedAgent = (fields = {}) => hango.agent('anthropic', { name: 'Family', visibility: 'tenant', ...fields });
const told = async (client: Client = hango.admin): Promise<string[]> =>
  (await client.get('/v1/notifications')).data.map(({ text }) => text);

/** A member's run. Resolves once the alerts that follow it have been written. */
async function say(fields: object, client: Client = member) {
  const run = await client.run(fields);
  await vi.waitUntil(() => after.mock.calls.some(([{ id }]) => id === run.id), { timeout: 15_000, interval: 5 });
  await after.mock.results[after.mock.calls.findIndex(([{ id }]) => id === run.id)].value;
  return run;
}

test.each([
  ['provider_no_credit', invalidRequest(NO_CREDIT)],
  ['provider_account_refused', invalidRequest(RETENTION)],
  ['provider_account_refused', invalidRequest('This organization has been disabled.')],
  ['provider_misconfigured', invalidRequest('Something that nobody has seen before.')],
  ['model_not_found', { status: 404, error: { type: 'not_found_error', message: 'model: claude-sonnet-5-6' } }],
] as const)('%s is not retried, keeps the message, and alerts once with the words of %j', async (code, refusal) => {
  hango.model.script(() => refusal);
  const { session_id, error } = await say({ agent_id, input: 'Water my ferns' });
  expect([error.code, hango.model.requests.length]).toEqual([code, 1]);
  await say({ session_id });
  await say({ agent_id }, hango.admin);
  expect(await told()).toEqual([expect.stringContaining(runAlerts[code])]);
  expect((await told())[0]).toContain(alerts.providerSaid(refusal.error.message));
  expect(await told(member)).toEqual([]);

  hango.model.queue('Mended.');
  await say({ session_id });
  expect(hango.model.requests.at(-1)!.transcript).toContain('Water my ferns');
  await say({ session_id });
  expect(await told()).toHaveLength(2);
});

test("the message's fault alerts nobody", async () => {
  hango.model.queue(invalidRequest('Could not process image'));
  expect((await say({ agent_id })).error.code).toBe('input_refused');
  expect(await told()).toEqual([]);
});

test.each([
  ['model', RETENTION, { model: 'claude-opus-5-6' }],
  ['agent', 'tools.0.input_schema: JSON schema is invalid', {}],
])('a success of another %s does not bring the alert again', async (_, words, fields) => {
  const broken = await sharedAgent(fields);
  for (let round = 0; round < 2; round++) {
    hango.model.queue(invalidRequest(words));
    await say({ agent_id: broken });
    expect((await say({ agent_id })).status).toBe('succeeded');
  }
  expect(await told()).toHaveLength(1);
});

test('an account without credit gives one alert for all its models, and each broken agent its own', async () => {
  const other = await sharedAgent({ name: 'Homework', model: 'claude-haiku-5-5' });
  for (const words of [NO_CREDIT, 'Unheard of.']) {
    hango.model.script(() => invalidRequest(words));
    await say({ agent_id });
    await say({ agent_id: other });
  }
  expect(await told()).toEqual(['Homework', 'Family', NO_CREDIT].map((text) => expect.stringContaining(text)));
});

test("an alert has no secret, nothing of the conversation and no private agent's name", async () => {
  const fields = { name: 'Divorce', provider: 'anthropic', model: 'claude-sonnet-5-6', system_prompt: 'Be my lawyer.' };
  const { id } = await member.post('/v1/agents', fields);
  const data = Buffer.from('Savings: 48213').toString('base64');
  const attachments = [{ name: 'assets.txt', data }];
  hango.model.script(({ transcript }) =>
    invalidRequest(`Gateway rejects ${MODEL_KEY} for Divorce (Be my lawyer): ${JSON.stringify(transcript)}`),
  );
  await say({ agent_id: id, input: 'Tôi muốn ly hôn\nbefore Easter', attachments });
  const [alert] = await told();
  expect(alert).toContain('Gateway rejects [key]');
  expect(alert).not.toMatch(/dummy|Divorce|lawyer|muốn|hôn|Easter|Savings|48213|assets/);
});

describe('a failure during a compaction', () => {
  const isCompaction = (text: string) => text.includes('[hango: compaction]');

  test('that makes room is reported as itself, and the message stays', async () => {
    const { session_id } = await say({ agent_id, input: 'x '.repeat(1000) });
    hango.model.script(({ lastUserText }) =>
      invalidRequest(isCompaction(lastUserText) ? NO_CREDIT : 'prompt is too long'),
    );
    expect((await say({ session_id, input: 'Water my ferns' })).error.code).toBe('provider_no_credit');
    expect(await told()).toEqual([expect.stringContaining(NO_CREDIT)]);
    hango.model.queue('Mended.');
    await say({ session_id });
    expect(hango.model.requests.at(-1)!.transcript).toContain('Water my ferns');
  });

  test('that saves money alerts, and is followed by no second request', async () => {
    hango.model.queue({ text: 'Long.', usage: { input_tokens: 61_000 } }, invalidRequest(NO_CREDIT));
    const { session_id } = await say({ agent_id });
    await say({ session_id });
    expect(await told()).toEqual([expect.stringContaining(NO_CREDIT)]);
    expect(hango.model.requests).toHaveLength(2);
  });
});

test.each(['cli_not_signed_in', 'cli_outdated', 'cli_would_bill_api'] as const)(
  "%s is told to the subscription's owner, and to no other admin",
  async (code) => {
    const other = await hango.member({ role: 'admin' });
    onTestFinished(() => hango.admin.delete(`/v1/users/${other.id}`));
    const [{ tenant_id }] = await hango.sql('select tenant_id from users limit 1');
    const actor = { userId: hango.ownerId, spaceId: hango.ownerId, tenantId: tenant_id };
    const claim = { actor, agent: { id: agent_id, provider: 'claude_cli', model: 'sonnet' }, usage: NO_USAGE } as Claim;
    const run = { status: 'failed', error: { code, message: '' }, usage: NO_USAGE } as Run;
    await new Alerts(hango.app().services).after(claim, run);
    expect([await told(), await told(other)]).toEqual([[runAlerts[code]], []]);
  },
);
