import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { en } from '../../../src/core/words/en.ts';
import { vi } from '../../../src/core/words/vi.ts';
import { query } from '../../support/postgres.ts';
import { SEND } from '../../support/telegram-api.ts';
import { numberedLines, type Rig, startRig, to } from './rig.ts';

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());
afterEach(async () => {
  rig.telegram.settings.refuseRich = false;
  await drained();
});

const TABLE = '|a|b|\n|-|-|\n|1|2|';
const drained = () => expect.poll(rig.waiting).toBe(0);
const statuses = (chat: { id: number }) => rig.telegram.calls(to(chat, SEND)).map(({ status }) => status);

test('the menus are registered in both languages, and a group gets no personal command', async () => {
  const menu = (type: string, language?: string) => rig.telegram.until(() => rig.telegram.commands({ type }, language));
  expect(await menu('all_private_chats')).toHaveLength(18);
  expect(await menu('all_private_chats', 'vi')).toContainEqual({ command: 'invite', description: vi.menu.invite });
  const names = (await menu('all_group_chats')).map(({ command }) => command);
  expect(names).toEqual(expect.arrayContaining(['help', 'new', 'stop']));
  for (const personal of ['usage', 'invite']) expect(names).not.toContain(personal);
  expect(await menu('all_group_chats', 'vi')).toHaveLength(names.length);
});

test("hango's own words go as they are, in order, with their buttons and within the flood limits", async () => {
  const an = await rig.speaker();
  const texts = ['*one* <b> https://example.com', 'two', 'three', 'four'];
  for (const text of texts) await an.deliver({ type: 'text', text, buttons: [{ label: 'More', command: 'memory' }] });
  await drained();
  expect(an.texts()).toEqual(texts);
  expect(an.messages()[0]).toMatchObject({ linkPreview: false, buttons: [{ text: 'More', data: 'memory' }] });
  expect(statuses(an)).toEqual([200, 200, 200, 200]);
});

test.each([
  [{ output: ' ' }, [en.answers.empty]],
  [{ output: 'Half', stop_reason: 'max_tokens' }, ['Half', en.answers.cutShort]],
  [{ stop_reason: 'max_iterations' }, [en.answers.tooManySteps]],
  [{ stop_reason: 'refusal' }, [en.answers.declined]],
  [{ status: 'cancelled', output: 'Half' }, ['Half', en.answers.stopped]],
  [{ status: 'failed', error: { code: 'cli_session_missing' } }, ['Start a new conversation with /new.']],
  [{ status: 'failed', output: 'Half', error: { code: 'novel' } }, ['Half', en.failures.internal_error]],
])('an answer that ends as %j says so', async (ending, texts) => {
  const an = await rig.speaker();
  await an.answer(ending);
  await drained();
  expect(an.texts()).toEqual(texts);
});

test("a usage limit is explained in the person's language, with its reset in their time", async () => {
  const an = await rig.speaker({ language: 'vi', timezone: 'Asia/Ho_Chi_Minh' });
  await an.answer({
    status: 'failed',
    error: { code: 'cli_usage_limit', message: '', resets_at: '2027-01-03T00:30:00Z' },
  });
  expect((await an.next(vi.failures.cli_usage_limit)).text).toContain('7:30');
});

test('only an answer that a plain message cannot show is a rich message', async () => {
  const an = await rig.speaker();
  await an.answer({ output: '# Plan\n\n- [ ] **Shop** at [Coop](https://example.com)\n\n> Soon\n\n```sh\nls\n```' });
  await an.answer({ output: TABLE });
  await drained();
  expect(rig.telegram.calls(to(an)).map(({ method }) => method)).toEqual(['sendMessage', 'sendRichMessage']);
  expect(an.messages()[0].entities.map(({ type }) => type)).toEqual(['bold', 'bold', 'text_link', 'blockquote', 'pre']);
});

test.each([false, true])('a formula arrives beside prices (rich refused: %s)', async (refused) => {
  const an = await rig.speaker();
  rig.telegram.settings.refuseRich = refused;
  await an.answer({ output: 'Pay \\(\\frac{1}{2}\\) of $12 and $7' });
  const formulas = refused ? [] : ['\\frac{1}{2}'];
  expect(await an.next()).toMatchObject({ text: 'Pay \\frac{1}{2} of $12 and $7', formulas });
});

test('refused rich text goes as entities, in whole lines of code, and then as bare text', async () => {
  const an = await rig.speaker();
  const lines = numberedLines(130);
  rig.telegram.settings.refuseRich = true;
  const withEntities = to(an, /^sendMessage$/);
  void rig.telegram.fail(withEntities, { status: 400, description: "Bad Request: can't parse entities" });
  await an.answer({ output: `\`\`\`js\n${lines.join('\n')}\n\`\`\`\n\n${TABLE}` });
  await drained();
  expect(an.texts().flatMap((text) => text.trim().split('\n'))).toEqual([...lines, '', 'a | b', '--+--', '1 | 2']);
  expect(an.messages().map(({ entities }) => entities.map(({ type }) => type))).toEqual([[], ['pre', 'pre']]);
});

test.each(['rich', 'entities', 'bare'])(
  'hostile text makes no button, mention or request, as %s text',
  async (form) => {
    const an = await rig.speaker();
    rig.telegram.settings.refuseRich = form !== 'rich';
    if (form === 'bare') void rig.telegram.fail(to(an, /^sendMessage$/), { status: 400, description: 'Bad Request' });
    await an.answer({
      output: `<tg-button data="people delete 1">Press</tg-button> @someone \`@other\` [you](tg://user?id=1)
      ![x](https://example.com/a.png) <img src="https://example.com/b.png"> https://example.com/c\n\n${TABLE}`,
    });
    expect(await an.next('Press')).toMatchObject({ buttons: [], mentions: [], images: [], linkPreview: false });
  },
);

test('a message that Telegram takes in no form does not hold up the next', async () => {
  const an = await rig.speaker();
  void rig.telegram.fail(to(an, SEND), { status: 400, description: 'Bad Request', times: 2 });
  await an.deliver({ type: 'text', text: 'one' });
  await an.deliver({ type: 'text', text: 'two' });
  await drained();
  expect(an.texts()).toEqual(['two', en.failures.delivery_set_aside]);
});

test('a 429 delays the whole reply by retry_after, and no other chat', async () => {
  const [an, binh] = [await rig.speaker(), await rig.speaker()];
  const throttled = rig.telegram.fail(to(an, SEND), { retryAfter: 1 });
  await an.answer({ output: 'Late' });
  const { at } = await throttled;
  await binh.answer({ output: 'Prompt' });
  const [prompt, late] = [await binh.next(), await an.next()];
  await drained();
  expect(prompt.at).toBeLessThan(late.at);
  expect(late.at - at).toBeGreaterThanOrEqual(1000);
  expect(an.texts()).toEqual(['Late']);
  expect(statuses(an)).toEqual([429, 200]);
});

test('answers outlast an outage of Telegram, and the token reaches no log', async () => {
  const an = await rig.speaker();
  rig.telegram.down();
  const dropped = rig.telegram.nextCall(to(an));
  await an.answer({ output: 'one' });
  await an.answer({ output: 'two' });
  await dropped;
  void rig.telegram.fail(to(an, SEND), { status: 502 });
  rig.telegram.up();
  await drained();
  expect(an.texts()).toEqual(['one', 'two']);
  expect(JSON.stringify(rig.logs)).toContain('Telegram did not answer');
  expect(JSON.stringify(rig.logs)).not.toContain(rig.telegram.token.split(':')[1]);
});

test('nothing is tried again for someone who has blocked the bot', async () => {
  const an = await rig.speaker();
  an.block();
  await an.answer({ output: 'Unread' });
  await drained();
  expect(statuses(an)).toEqual([403]);
});

test('each reply lands in its topic, and in General once that is deleted', async () => {
  const group = rig.telegram.group('Family', { forum: true });
  const [general, topic] = [await rig.speaker({ group }), await rig.speaker({ group, threadId: 55 })];
  await general.answer({ output: 'For all' });
  await topic.answer({ output: 'For 55' });
  await drained();
  group.deleteTopic(55);
  await topic.answer({ output: 'Orphan' });
  await drained();
  expect([general.texts(), topic.texts()]).toEqual([['For all', 'Orphan'], ['For 55']]);
  expect(rig.telegram.refusals.splice(0)).toEqual([expect.stringContaining('thread not found')]);
});

test('a group that has changed its id gets its answer, and keeps its space', async () => {
  const group = rig.telegram.group();
  const an = await rig.speaker({ group });
  const newId = group.migrate({ announce: false });
  await an.answer({ output: 'Moved' });
  expect(await group.next('Moved')).toMatchObject({ chatId: newId });
  expect(await rig.sql(`select id from spaces where address = 'telegram:${newId}'`)).toEqual([
    { id: an.actor.spaceId },
  ]);
});

test('a server without rich messages is asked for one once', async () => {
  const an = await rig.speaker();
  void rig.telegram.fail('sendRichMessage', { status: 404, description: 'Not Found: method not found' });
  await an.answer({ output: TABLE });
  await an.answer({ output: TABLE });
  await drained();
  expect(rig.telegram.calls(to(an)).map(({ method }) => method)).toEqual([
    'sendRichMessage',
    'sendMessage',
    'sendMessage',
  ]);
  await rig.restartOutbound();
});

test('a stop does not wait out a 429, and the next start sends what was left', async () => {
  const an = await rig.speaker();
  const throttled = rig.telegram.fail(to(an, SEND), { retryAfter: 600 });
  await an.answer({ output: 'Kept' });
  await throttled;
  await rig.restartOutbound();
  await drained();
  expect(an.texts()).toEqual(['Kept']);
});

test('a database outage right after a send repeats nothing, even if it restarts the outbound side', async () => {
  const an = await rig.speaker();
  const name = new URL(rig.env.DATABASE_URL ?? '').pathname.slice(1);
  const onCluster = (text: string) => query(process.env.HANGO_TEST_CLUSTER_URL ?? '', text);
  const held = rig.telegram.hold(to(an, SEND), { after: true });
  await an.answer({ output: 'Once' });
  await held.reached;
  await onCluster(`alter database ${name} allow_connections false`);
  await onCluster(`select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '${name}'`);
  held.release();
  await rig.restartOutbound(() => onCluster(`alter database ${name} allow_connections true`));
  await drained();
  expect(an.texts()).toEqual(['Once']);
  // A database that refuses connections is logged as an error, which would fail the rig's stop.
  expect(rig.logs.splice(0)).toContainEqual(expect.objectContaining({ msg: 'could not send from the outbox' }));
});
