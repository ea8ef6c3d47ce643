import fc from 'fast-check';
import { Api } from 'grammy';
import { afterAll, describe, expect, test } from 'vitest';
import { createLog } from '../../../src/platform/telemetry/log.ts';
import { Messenger } from '../../../src/telegram/outbound/messenger.ts';
import { LIMITS, Pacer, type Priority, RateLimiter } from '../../../src/telegram/outbound/rate-limiter.ts';
import { startTelegramApi } from '../../support/telegram-api.ts';
import { to } from './rig.ts';

const calls = fc.array(fc.record({ priority: fc.constantFrom<Priority>('message', 'preview'), pause: fc.nat(4000) }), {
  minLength: 30,
  maxLength: 80,
});

test('a group never gets over 20 calls a minute or 3 in 3 s, and a message can follow any preview at once', () => {
  const property = fc.property(calls, (wanted) => {
    const pacer = new Pacer(LIMITS.group);
    const times: number[] = [];
    for (const { priority, pause } of wanted) {
      const now = Math.max((times.at(-1) ?? 0) + pause, pacer.nextAt(priority));
      expect(now - (times.at(-20) ?? -Infinity)).toBeGreaterThan(60_000);
      expect(now - (times.at(-3) ?? -Infinity)).toBeGreaterThan(3000);
      times.push(now);
      pacer.count(priority, now);
      expect(priority === 'message' || pacer.nextAt('message') <= now).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a private chat never gets over 20 drafts in 5 s or 40 in 30 s, however fast they are wanted', () => {
  const property = fc.property(fc.array(fc.nat(700), { minLength: 100, maxLength: 100 }), (pauses) => {
    const pacer = new Pacer(LIMITS.private);
    const times: number[] = [];
    for (const pause of pauses) {
      const now = Math.max((times.at(-1) ?? 0) + pause, pacer.nextAt('preview'));
      expect(now - (times.at(-20) ?? -Infinity)).toBeGreaterThan(5000);
      expect(now - (times.at(-40) ?? -Infinity)).toBeGreaterThan(30_000);
      times.push(now);
      pacer.count('preview', now);
      expect(pacer.nextAt('message')).toBeLessThanOrEqual(now);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});

describe('over the Bot API', async () => {
  const telegram = await startTelegramApi();
  const api = new Api(telegram.token, { apiRoot: telegram.url });
  afterAll(() => telegram.close());
  const statuses = (chat: { id: number }) => telegram.calls(to(chat)).map(({ status }) => status);

  test('the stand-in counts drafts and chat actions together', async () => {
    const an = telegram.person();
    const call = (index: number) =>
      index % 2 ? api.sendChatAction(an.id, 'typing') : api.sendMessageDraft(an.id, 1, 'Hello');
    await Promise.allSettled(Array.from({ length: 21 }, (_, index) => call(index)));
    expect(statuses(an).filter((status) => status !== 200)).toEqual([429]);
  });

  test('signs of typing in many topics stay within the limit, and hold up no message', async () => {
    const group = telegram.group('Family', { forum: true });
    const messenger = new Messenger(api, new RateLimiter(await createLog('silent')));
    const { signal } = new AbortController();
    const places = Array.from({ length: 25 }, (_, index) => ({ chatId: group.id, threadId: index + 1 }));
    for (const { threadId } of places) group.topic(threadId);
    await Promise.allSettled(places.map((place) => messenger.typing({ place, priority: 'preview', signal })));
    await messenger.put({ place: places[0], priority: 'message', signal }, { text: 'Hello' }, undefined);
    expect(new Set(statuses(group))).toEqual(new Set([200]));
    expect(telegram.calls(to(group, /Action/))).toHaveLength(20);
  });
});
