import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { en } from '../../../src/core/words/en.ts';
import { Intake } from '../../../src/telegram/inbound/intake.ts';
import { createClient } from '../../support/client.ts';
import { ADMIN_KEY, createWorld } from '../../support/hango.ts';
import { startServer, stopAll } from '../../support/server-process.ts';
import { joinTelegram, startTelegramHango, type TelegramHango } from '../../support/telegram.ts';
import { BOT, PIXEL, startTelegramApi } from '../../support/telegram-api.ts';
import { settled } from './rig.ts';

const AT = `@${BOT.username}`;
const inAlbum = (media_group_id: string, caption?: string) => ({ fields: { media_group_id }, caption });
const photosIn = ({ body }: { body: object }) => JSON.stringify(body).split('"image/png"').length - 1;

test('kill -9 amid albums, a paste and forwards: each is answered whole', async () => {
  const telegram = await startTelegramApi();
  const world = await createWorld({ env: telegram.env });
  try {
    const server = await startServer(world.env);
    const admin = createClient(() => server.url, ADMIN_KEY);
    const an = await joinTelegram(telegram, admin, (await admin.post('/v1/users', { name: 'An' })).id);
    const [late, early, paste, forwards] = [1, 2, 3, 4].map(() => an.in(telegram.group()));
    const fields = { date: Math.floor(Date.now() / 1000) };
    late.photo(PIXEL, inAlbum('late'));
    late.photo(PIXEL, inAlbum('late'));
    early.photo(PIXEL, inAlbum('early', `${AT} early caption`));
    an.photo(PIXEL, inAlbum('private', 'private caption'));
    paste.say(`first piece ${'a'.repeat(3000)}`, { fields });
    forwards.say('first forward', { forwardedFrom: 'Bo', fields });
    await telegram.confirmed();
    await server.kill();

    late.photo(PIXEL, inAlbum('late', `${AT} late caption`));
    for (const _ of [2, 3]) {
      early.photo(PIXEL, inAlbum('early'));
      an.photo(PIXEL, inAlbum('private'));
    }
    paste.say(`${AT} last piece`, { fields });
    forwards.say(`${AT} after forward`, { fields });
    // Telegram is out of reach for longer than an album waits for its next item.
    void telegram.fail('getUpdates', { retryAfter: 3 });
    await startServer(world.env);
    await settled(world, telegram);

    const about = (words: string) => world.model.requests.filter(({ transcript }) => transcript.includes(words));
    for (const caption of ['late', 'early', 'private']) expect(about(`${caption} caption`).map(photosIn)).toEqual([3]);
    expect(about('last piece')).toMatchObject([{ transcript: expect.stringContaining('first piece') }]);
    expect(about('after forward')).toMatchObject([{ transcript: expect.stringContaining('first forward') }]);
  } finally {
    await stopAll();
    await Promise.all([telegram.close(), world.model.close()]);
  }
});

describe('in one process', () => {
  let hango: TelegramHango;
  let an: Awaited<ReturnType<TelegramHango['join']>>;
  beforeAll(async () => {
    hango = await startTelegramHango();
    an = await hango.join('An');
  });
  beforeEach(() => hango.model.reset());
  afterAll(() => hango.stop());

  const kept = async () =>
    JSON.stringify(await hango.sql('select series from telegram_series union all select arrival from telegram_inbox'));

  test('an album outlasts a drain, and a long time without Telegram', async () => {
    const seat = an.in(hango.telegram.group());
    seat.photo(PIXEL, inAlbum('drained'));
    await hango.telegram.confirmed();
    await hango.restart({}, () => hango.sql(`update telegram_series set updated_at = now() - interval '1 hour'`));
    an.say('/help');
    await an.next(en.commands.intro);
    seat.photo(PIXEL, inAlbum('drained', `${AT} which?`));
    await seat.ask(AT, 'ok');
    await settled(hango, hango.telegram);
    expect(photosIn(hango.model.requests[0])).toBe(2);
  });

  test('talk that turns out not to be for the bot is erased, and a later item says what is missing', async () => {
    const [seat, other] = [1, 2].map(() => an.in(hango.telegram.group()));
    seat.photo(PIXEL, inAlbum('slow', 'Secret one'));
    other.say('Secret two', { forwardedFrom: 'Bo' });
    other.say('Secret three', { fields: { date: Math.floor(Date.now() / 1000) + 60 } });
    await hango.telegram.confirmed();
    expect((await kept()).match(/Secret \w+/g)).not.toContain('Secret two');

    // As if hango had been listening for a minute, in which nothing more came.
    // oxlint-disable-next-line typescript/unbound-method -- it is called with its `this` below
    const { forgetOld } = Intake.prototype;
    const listening = vi.spyOn(Intake.prototype, 'forgetOld').mockImplementation(function (this: Intake) {
      return forgetOld.call(this, 60_000);
    });
    await hango.sql(`update telegram_series set updated_at = now() - interval '1 minute'`);
    await expect.poll(kept).not.toContain('Secret');
    listening.mockRestore();

    seat.photo(PIXEL, inAlbum('slow', `${AT} which?`));
    expect((await seat.next()).text).toBe(en.failures.album_incomplete);
    await seat.ask(AT, 'ok');
    await settled(hango, hango.telegram);
  });

  test('what is kept of a person goes when they are removed', async () => {
    const bo = await hango.join('Bo');
    bo.in(hango.telegram.group()).photo(PIXEL, inAlbum('removed', 'Secret'));
    await hango.telegram.confirmed();
    expect(await kept()).toContain('Secret');
    await hango.admin.delete(`/v1/users/${bo.userId}`);
    expect(await kept()).not.toContain('Secret');
  });

  test('an update that cannot be read or stored holds up no other, and its sender is told', async () => {
    await hango.sql(`alter table telegram_inbox add constraint poison check (arrival::text not like '%poison%')`);
    const shown = an.texts().length;
    hango.telegram.push({ message: { from: an.user, text: 'in no chat' } });
    an.say('poison');
    await an.ask('next', /^ok$/);
    await hango.sql('alter table telegram_inbox drop constraint poison');
    expect(an.texts().slice(shown)).toEqual([en.failures.internal_error, 'ok']);
    const errors = hango.logs.splice(0).filter(({ level }) => level === 50);
    expect(errors).toMatchObject(Array(2).fill({ msg: 'gave up on a Telegram update' }));
  });
});
