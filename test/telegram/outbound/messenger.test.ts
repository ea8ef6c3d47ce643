import { Api } from 'grammy';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { createLog } from '../../../src/platform/telemetry/log.ts';
import { Messenger } from '../../../src/telegram/outbound/messenger.ts';
import { type CallOptions, RateLimiter } from '../../../src/telegram/outbound/rate-limiter.ts';
import { SEND, startTelegramApi } from '../../support/telegram-api.ts';
import { to } from './rig.ts';

const telegram = await startTelegramApi();
const log = await createLog('silent');
afterAll(() => telegram.close());
afterEach(() => {
  vi.restoreAllMocks();
});

test.each([
  ['counts as refused if its chat takes other calls', SEND, 'refused'],
  ['is sent in the end if other calls fail too', /./, 'sent'],
])('a message that gets a 500 for hours %s', async (_, failing, outcome) => {
  const an = telegram.person();
  const messenger = new Messenger(new Api(telegram.token, { apiRoot: telegram.url }), new RateLimiter(log));
  void telegram.fail(to(an, failing), { status: 500, times: 40 });
  // A minute passes whenever the clock is read, so no pause has to be waited out.
  let now = performance.now();
  vi.spyOn(performance, 'now').mockImplementation(() => (now += 60_000));
  const { signal } = new AbortController();
  const call: CallOptions = { place: { chatId: an.id, threadId: undefined }, priority: 'message', signal };
  const sent = messenger.put(call, { text: 'Hello' }, undefined);
  expect(await sent.then(() => 'sent').catch(({ kind }) => kind)).toBe(outcome);
});
