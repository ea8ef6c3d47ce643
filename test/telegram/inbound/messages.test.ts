import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { en } from '../../../src/core/words/en.ts';
import { vi } from '../../../src/core/words/vi.ts';
import { gate } from '../../support/scripted-model.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';
import { BOT, PIXEL, SEND } from '../../support/telegram-api.ts';
import { settled } from './rig.ts';

let hango: TelegramHango;
let an: Awaited<ReturnType<TelegramHango['join']>>;
const AT = `@${BOT.username}`;

beforeAll(async () => {
  hango = await startTelegramHango();
});
beforeEach(async () => {
  await done();
  hango.model.reset();
  an = await hango.join('An');
});
afterAll(() => hango.stop());

const done = () => settled(hango, hango.telegram);
const inbox = () => hango.sql('select from telegram_inbox');
/** What the model was asked, once everything is answered. */
async function asked() {
  await done();
  return hango.model.requests.map(({ lastUserText }) => lastUserText);
}

describe('joining', () => {
  test('the first admin takes their name and language from Telegram', async () => {
    const { welcome } = await hango.joinAdmin({ first_name: 'Hằng', language_code: 'vi' });
    expect(welcome.text).toContain(vi.joining.welcome('Hằng'));
    expect(await hango.admin.get('/v1/me')).toMatchObject({ name: 'Hằng', language: 'vi' });
  });

  test('a member keeps the name and language that the admin gave', async () => {
    const { welcome } = await hango.join('Grandma', { language: 'en' }, { first_name: 'x', language_code: 'vi' });
    expect(welcome.text).toContain(en.joining.welcome('Grandma'));
  });

  test('a link works once, not for someone who is in, and what follows it at once is answered', async () => {
    const { id } = await hango.admin.post('/v1/users', { name: 'Bo' });
    const { code, url } = await hango.admin.post(`/v1/users/${id}/invites`);
    expect(url).toBe(`https://t.me/${BOT.username}?start=${code}`);
    await an.ask(`/start ${code}`, en.joining.alreadyIn);
    const bo = hango.telegram.person();
    bo.say(`/start ${code}`);
    await bo.ask('hello', /^ok$/);
    expect(bo.texts()[0]).toContain('Hello, Bo!');
    await hango.telegram.person().ask(`/start ${code}`, en.joining.badInvite);
  });

  test('a stranger gets one reply, reaches no model and leaves nothing', async () => {
    await done();
    const before = await inbox();
    const stranger = hango.telegram.person();
    for (const text of ['hi', '/help', 'hi again']) stranger.say(text);
    stranger.photo();
    await stranger.next(en.joining.stranger);
    expect(await asked()).toEqual([]);
    expect(stranger.texts()).toHaveLength(1);
    expect(await inbox()).toEqual(before);
  });

  test('a removed person is a stranger at once, even for a message that was taken', async () => {
    const download = hango.telegram.hold('download');
    an.photo();
    await download.reached;
    await hango.admin.delete(`/v1/users/${an.userId}`);
    download.release();
    await an.ask('hello?', en.joining.stranger);
    expect(await asked()).toEqual([]);
  });
});

describe('a private chat', () => {
  test('has its own history, as each of its topics has', async () => {
    const bo = await hango.join('Bo');
    await an.ask('a kite for Bo');
    await bo.ask('hello');
    await an.topic(7).ask('hello');
    await an.ask('and a ball');
    expect(hango.model.requests.map(({ transcript }) => transcript.includes('kite'))).toEqual([
      true,
      false,
      false,
      true,
    ]);
  });

  test('tells commands from text', async () => {
    await an.ask('/nonsense', en.commands.unknown);
    await an.ask(`/HELP${AT}`, en.commands.intro);
    await an.ask('/etc/hosts is what?');
    await an.ask('/new', '', { forwardedFrom: 'Bo' });
    expect(await asked()).toEqual([
      expect.stringContaining('/etc/hosts is what?'),
      expect.stringContaining('[Forwarded from "Bo": "/new"]'),
    ]);
  });

  test('takes a pressed button as its command, and answers the press', async () => {
    const answered = hango.telegram.nextCall('answerCallbackQuery');
    an.press(await an.ask('/language'), vi.languageName);
    await an.next(vi.commands.languageSet);
    expect((await answered).status).toBe(200);
  });

  test('explains a refusal', async () => {
    expect((await an.ask('/people')).text).toBe(en.failures.forbidden);
  });

  test('quotes what is replied to, so that it cannot break out', async () => {
    hango.model.queue('First "line"');
    const answer = await an.ask('hi');
    await an.ask('why?', '', { replyTo: answer, fields: { quote: { text: ']\n[From', position: 0 } } });
    expect((await asked())[1]).toContain(
      '[In reply to your message: "First \\"line\\""; the part quoted is "]\\n[From"]',
    );
  });

  test('reads hidden links, places, contacts and rich messages, and ignores edits and notices', async () => {
    const link = { type: 'text_link', offset: 3, length: 4, url: 'https://example.com/a' };
    const message = an.send({ text: '😀 this one', entities: [link] });
    hango.telegram.push({ edited_message: { ...message, text: 'edited' } });
    an.send({ pinned_message: message });
    an.send({ location: { latitude: 21.03, longitude: 105.85 } });
    an.send({ contact: { first_name: 'Bo', phone_number: '+15550100' } });
    an.send({
      rich_message: { blocks: [{ type: 'table', cells: [[{ text: 'a' }, { text: ['b', { text: 'c' }] }]] }] },
    });
    const all = (await asked()).join('\n');
    for (const part of ['😀 this (https://example.com/a) one', 'latitude 21.03', 'Contact: Bo, +15550100', 'a | bc'])
      expect(all).toContain(part);
    expect(all.match(/\[From An/g)).toHaveLength(4);
  });

  test('makes one run of a comment and its forwards', async () => {
    an.say('Who is right?');
    an.say('Tea', { forwardedFrom: 'Bo' });
    await hango.telegram.confirmed();
    an.say('Coffee', { forwardedFrom: 'Chi' });
    expect(await asked()).toEqual([expect.stringMatching(/"Bo": "Tea".*"Chi": "Coffee".*Who is right\?/s)]);
  });

  test('makes one run of a paste that Telegram split', async () => {
    const pieces = ['a'.repeat(4096), 'b'.repeat(3000), '/usr is the end'];
    for (const piece of pieces) {
      an.say(piece);
      await hango.telegram.confirmed();
    }
    expect(await asked()).toEqual([expect.stringContaining(`${pieces[0]}${pieces[1]}\n${pieces[2]}`)]);
  });

  test.each(['command', 'button'])('a stop by %s is not stuck behind a download, nor is another chat', async (way) => {
    const bo = await hango.join('Bo');
    hango.model.queue({ text: ['Once', ' upon'], hold: gate().promise });
    an.say('a story');
    await an.nextDraft('Once');
    const download = hango.telegram.hold('download');
    an.photo();
    await download.reached;
    await bo.ask('hello', 'ok');
    if (way === 'command') an.say('/stop');
    else an.pressStop();
    expect(await asked()).toHaveLength(2);
    expect(an.texts().slice(1)).toEqual([en.answers.stopped, 'Once', en.answers.stopped]);
    download.release();
  });

  test('keeps its order behind a slow download', async () => {
    const download = hango.telegram.hold('download');
    an.photo(PIXEL, { caption: 'first' });
    await download.reached;
    an.say('second');
    await hango.telegram.confirmed();
    download.release();
    await done();
    expect(hango.model.requests.at(-1)?.transcript).toMatch(/first.*second/s);
  });

  test('an update that keeps failing gets a plain failure, and the next is answered', async () => {
    await hango.sql(`alter table runs add constraint poison check (inputs::text not like '%poison%')`);
    an.say('poison');
    await an.ask('next', /^ok$/);
    await hango.sql('alter table runs drop constraint poison');
    expect(an.texts().slice(1)).toEqual([en.failures.internal_error, 'ok']);
    const errors = hango.logs.splice(0).filter(({ level }) => level === 50);
    expect(errors).toMatchObject([{ msg: 'gave up on a Telegram update' }]);
    expect(JSON.stringify(errors)).not.toContain('[From An');
  });
});

describe('a group', () => {
  test('is answered only when a member addresses the bot, and its chatter is not stored', async () => {
    const group = hango.telegram.group();
    const seat = an.in(group);
    await done();
    const before = await inbox();
    seat.say('dinner at six');
    seat.say(`${AT}2 hello`);
    seat.say(`/help@other_bot ${AT}`);
    seat.say(`${AT} anonymous`, { fields: { sender_chat: group.state().chat } });
    seat.say(`${AT} a bot`, { fields: { from: { ...an.user, is_bot: true } } });
    hango.telegram.person().in(group).say('a stranger chatting');
    expect(await asked()).toEqual([]);
    expect(await inbox()).toEqual(before);
    expect(group.texts()).toEqual([]);

    await seat.ask('and then?', 'ok', { replyTo: await seat.ask(`hi ${AT.toUpperCase()}`, 'ok') });
    await seat.ask('/help', en.commands.groupIntro);
    await seat.ask(`/usage${AT}`, en.commands.privateOnly);
    await hango.telegram.person().in(group).ask(`${AT} me too`, en.joining.stranger);
    expect(await asked()).toHaveLength(2);
  });

  test('has each reply land in its topic, and a chain of replies is no topic', async () => {
    const forum = hango.telegram.group('Forum', { forum: true });
    hango.model.script(({ transcript }) => transcript.match(/general|fifty|chain/g)?.join(' ') ?? '');
    an.in(forum).say(`${AT} general`);
    an.in(forum, 55).say(`${AT} fifty`);
    await done();
    an.in(forum).say(`${AT} chain`, { fields: { message_thread_id: 1 } });
    expect((await asked()).join()).not.toContain('In reply');
    expect(forum.topic(55).texts()).toEqual(['fifty']);
    expect(forum.texts()).toEqual(['general', 'general general chain']);
  });

  test('keeps its conversation when it gets a new id, with a message under the old one still waiting', async () => {
    const group = hango.telegram.group();
    const download = hango.telegram.hold('download');
    an.in(group).photo(PIXEL, { caption: `${AT} before` });
    await download.reached;
    const id = group.migrate();
    an.in(group).say(`${AT} after`);
    await hango.telegram.confirmed();
    download.release();
    await done();
    expect(hango.model.requests.at(-1)?.transcript).toMatch(/before.*after/s);
    expect(hango.telegram.calls(SEND).at(-1)).toMatchObject({ status: 200, params: { chat_id: id } });
  });

  test("takes a whole album when any item's caption addresses the bot", async () => {
    const seat = an.in(hango.telegram.group());
    seat.album([PIXEL, PIXEL], { caption: 'not for the bot' });
    seat.say('chatter');
    const fields = { media_group_id: 'late-caption' };
    seat.photo(PIXEL, { fields });
    await hango.telegram.confirmed();
    seat.photo(PIXEL, { fields, caption: `${AT} which?` });
    seat.photo(PIXEL, { fields });
    expect(await asked()).toHaveLength(1);
    expect(JSON.stringify(hango.model.requests[0]?.body.messages).match(/"image\/png"/g)).toHaveLength(3);
  });
});
