import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import type { Client } from '../../support/client.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { never, probeTools } from '../../support/probe-tools.ts';
import { gate } from '../../support/scripted-model.ts';

const { probe, tools } = probeTools();
let hango: Hango;
let agent_id: string;

beforeAll(async () => {
  hango = await startHango({ tools, cli: true, env: { HANGO_MAX_CONCURRENT: '2', HANGO_MAX_QUEUED: '12' } });
  agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
});
afterEach(() => hango.model.reset());
afterAll(() => hango.stop());

const asked = () => hango.model.requests.map(({ lastUserText }) => lastUserText.split('\n').at(-1));
const finish = async (client: Client, id: string) => (await client.follow(id)).finish();

/** Takes `slots` of the main lane until the returned function is called. */
async function occupy(slots: number) {
  const release = gate();
  const streams = [];
  for (let slot = 0; slot < slots; slot++) {
    hango.model.queue({ text: ['busy', '.'], hold: release.promise });
    const stream = await hango.admin.start({ agent_id, input: 'occupy' });
    await stream.until('text-delta');
    streams.push(stream);
  }
  return () => {
    release.open();
    return Promise.all(streams.map((stream) => stream.finish()));
  };
}

test('the runs of a session go one at a time, in order', async () => {
  const { id: session_id } = await hango.admin.post('/v1/sessions', { agent_id });
  const inputs = ['1', '2', '3', '4', '5', '6'];
  hango.model.script(({ lastUserText }) => `re ${lastUserText.at(-1)}`);
  let last = '';
  for (const input of inputs) last = (await hango.admin.post('/v1/runs', { session_id, input })).id;
  await finish(hango.admin, last);
  expect((await hango.admin.messages(session_id)).map(({ text }) => text)).toEqual(
    inputs.flatMap((n) => [n, `re ${n}`]),
  );
});

test('a full main lane holds back its own runs, and not those of the subscription', async () => {
  const release = await occupy(2);
  const { id } = await hango.admin.post('/v1/runs', { agent_id, input: 'third' });
  expect((await hango.admin.run({ agent_id: await hango.agent('claude_cli') })).status).toBe('succeeded');
  expect((await hango.admin.get(`/v1/runs/${id}`)).status).toBe('queued');
  await release();
  expect((await finish(hango.admin, id)).status).toBe('succeeded');
});

test("one person's burst does not starve another", async () => {
  const [busy, patient] = [await hango.member(), await hango.member()];
  const [releaseOne, releaseOther] = [await occupy(1), await occupy(1)];
  let last = '';
  for (let n = 1; n <= 8; n++) last = (await busy.post('/v1/runs', { agent_id, input: `busy ${n}` })).id;
  for (let n = 1; n <= 2; n++) await patient.post('/v1/runs', { agent_id, input: `patient ${n}` });
  await releaseOne();
  await finish(busy, last);
  await releaseOther();
  expect(asked().slice(2, 7)).toEqual(['busy 1', 'patient 1', 'busy 2', 'patient 2', 'busy 3']);
});

test('a full queue is refused at once, and a queued run can be cancelled', async () => {
  const release = await occupy(2);
  const runs = [];
  for (let n = 0; n < 12; n++) runs.push(await hango.admin.post('/v1/runs', { agent_id, input: 'never asked' }));
  const refused = await hango.admin.request('POST', '/v1/runs', { agent_id, input: 'one more' });
  expect(refused).toMatchObject({ status: 429, body: { error: { code: 'queue_full' } } });

  const follower = await hango.admin.follow(runs[0].id);
  for (const { id } of runs) expect((await hango.admin.post(`/v1/runs/${id}/cancel`)).status).toBe('cancelled');
  expect((await follower.finish()).status).toBe('cancelled');
  await release();
  expect(asked()).toEqual(['occupy', 'occupy']);
});

test('an idempotency key makes one run, however often and however concurrently it is sent', async () => {
  const send = (client: Client, input: string) =>
    client.request('POST', '/v1/runs', { agent_id, input }, { 'idempotency-key': 'k1' });
  const sessions = async () => (await hango.admin.get('/v1/sessions?limit=500')).data.length;
  const before = await sessions();
  const answers = await Promise.all(Array.from({ length: 6 }, () => send(hango.admin, 'once')));
  expect(new Set(answers.map(({ status, body }) => `${status} ${body.id}`))).toEqual(
    new Set([`202 ${answers[0].body.id}`]),
  );
  await finish(hango.admin, answers[0].body.id);
  expect(asked()).toEqual(['once']);
  expect(await sessions()).toBe(before + 1);

  expect(await send(hango.admin, 'other')).toMatchObject({
    status: 409,
    body: { error: { code: 'idempotency_conflict' } },
  });
  const other = await hango.member();
  const theirs = await send(other, 'once');
  expect(theirs.body.id).not.toBe(answers[0].body.id);
  await finish(other, theirs.body.id);
});

test('a stream resumes after any event with no gap and no repeat', async () => {
  hango.model.queue({ text: ['a', 'b'], calls: [{ name: 'current_time' }] }, { text: ['c', 'd', 'e'] });
  const { id, events } = await hango.admin.run({ agent_id });
  const expectEveryResume = async () => {
    for (const [index, event] of events.slice(0, -1).entries()) {
      expect((await (await hango.admin.follow(id, event.id)).finish()).events).toEqual(events.slice(index + 1));
    }
  };
  await expectEveryResume();
  await hango.restart();
  await expectEveryResume();
  const after = await hango.admin.request('GET', `/v1/runs/${id}/events`, undefined, {
    'last-event-id': events.at(-1).id,
  });
  expect(after.status).toBe(204);
});

test('an attempt whose run was taken over can write nothing', async () => {
  const [first, second] = [gate(), gate()];
  const save = [{ name: 'memory_save', input: { text: 'from the fenced attempt' } }];
  hango.model.queue(
    { text: ['stale', ' text'], hold: first.promise, calls: save },
    { text: ['fresh', ' text'], hold: second.promise },
  );
  const stream = await hango.admin.start({ agent_id });
  await stream.until('text-delta');
  // As another node would leave it after claiming the run, and then dying.
  await hango.sql(
    `update runs set attempt = attempt + 1, lease_until = now() + interval '300 ms' where id = '${stream.id}'`,
  );
  first.open();
  await stream.until('text-reset');
  second.open();

  expect(await stream.finish()).toMatchObject({ status: 'succeeded', output: 'fresh text', text: 'fresh text' });
  expect((await hango.admin.messages(stream.sessionId)).map(({ text }) => text)).toEqual(['hi', 'fresh text']);
  expect((await hango.admin.get('/v1/memories')).data).toEqual([]);
});

test('a call left open by a cancelled run is closed when the next run starts', async () => {
  probe.act = () => never;
  hango.model.queue({ calls: [{ name: 'look' }] });
  const stream = await hango.admin.start({ agent_id });
  await stream.until('tool-call');
  await hango.restart({}, () =>
    hango.sql(`update runs set status = 'cancelled', finished_at = now() where id = '${stream.id}'`),
  );
  expect((await hango.admin.run({ session_id: stream.sessionId })).status).toBe('succeeded');
  expect(hango.model.refusals).toEqual([]);
  expect((await hango.admin.messages(stream.sessionId)).map(({ role }) => role)).toEqual([
    'user',
    'assistant',
    'tool',
    'user',
    'assistant',
  ]);
});
