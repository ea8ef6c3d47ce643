import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Hango, startHango } from '../support/hango.ts';
import { never } from '../support/probe-tools.ts';

let hango: Hango;
let agent_id: string;
beforeAll(async () => {
  hango = await startHango({ env: { HANGO_MAX_STREAMS: '2', HANGO_MAX_REQUESTS_PER_MINUTE: '100' } });
  agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
});
afterAll(() => hango.stop());

test('too many requests are refused, for that person only', async () => {
  const member = await hango.member();
  const answers = await Promise.all(Array.from({ length: 103 }, () => member.request('GET', '/v1/me')));
  expect(answers.filter(({ status }) => status === 429).map(({ body }) => body.error.code)).toEqual(
    Array(3).fill('rate_limited'),
  );
  expect((await hango.admin.request('GET', '/v1/me')).status).toBe(200);
});

test('a stream too many is refused before its run is made, and a closed one frees its place', async () => {
  const member = await hango.member();
  hango.model.queue({ text: ['a', 'b'], hold: never });
  const first = await member.start({ agent_id });
  await first.until('text-delta');
  await member.follow(first.id);
  const refused = await member.request('POST', '/v1/runs', { agent_id, input: 'hi', stream: true });
  expect(refused).toMatchObject({ status: 429, body: { error: { code: 'too_many_streams' } } });
  expect((await member.get('/v1/runs')).data).toHaveLength(1);

  await member.post(`/v1/runs/${first.id}/cancel`);
  await first.finish();
  expect((await member.run({ agent_id })).status).toBe('succeeded');
});

test('a reader that stalls holds up nobody, and then gets every event once', async () => {
  const member = await hango.member();
  const deltas = Array.from({ length: 60_000 }, (_, index) => `${index} ${'x'.repeat(100)}`);
  hango.model.queue({ text: deltas });
  const { id } = await member.post('/v1/runs', { agent_id, input: 'go' });
  const headers = { authorization: `Bearer ${member.key}` };
  const [stalled] = (await once(get(`${hango.url()}/v1/runs/${id}/events`, { headers }), 'response')) as [
    IncomingMessage,
  ];

  await expect.poll(() => hango.sql(`select status from runs where id = '${id}'`)).toEqual([{ status: 'succeeded' }]);
  await expect.poll(() => hango.app().services.live.feedOf(id)).toBeUndefined();
  const received = [...(await text(stalled)).matchAll(/^data: \{"text":"(\d+)/gm)].map(([, index]) => Number(index));
  expect(received.every((index, position) => index === position) && received.length).toBe(deltas.length);
});
