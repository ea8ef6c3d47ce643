import { afterAll, beforeAll, expect, test } from 'vitest';
import { en } from '../../../src/core/words/en.ts';
import { gate } from '../../support/scripted-model.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';
import { startTranscriber, type Transcriber } from '../../support/transcriber.ts';
import { settled } from '../../telegram/inbound/rig.ts';

const USD_A_MINUTE = 0.0045;
const MINUTE = Buffer.from('60s say:hello');
let transcriber: Transcriber;
let hango: TelegramHango;

beforeAll(async () => {
  transcriber = await startTranscriber();
  hango = await startTelegramHango({ env: { ...transcriber.env, HANGO_TRANSCRIBE_MODEL: 'gpt-transcribe' } });
});
afterAll(async () => {
  await hango.stop();
  transcriber.close();
});

/** What transcription has cost a person, as the API reports it. */
async function usageOf({ userId }: { userId: string }) {
  const { data } = await hango.admin.get('/v1/usage');
  return data.find(({ user_id, provider }) => user_id === userId && provider === 'transcription');
}

/** Holds the next transcript back until `release`. */
function holdTranscript() {
  const [reached, released] = [gate(), gate()];
  transcriber.beforeAnswer(() => {
    reached.open();
    return released.promise;
  });
  return { reached: reached.promise, release: released.open };
}

test('with a budget of 0, no kind of recording is downloaded or transcribed', async () => {
  const person = await hango.join('Broke', { monthly_budget_usd: 0 });
  const seat = person.in(hango.telegram.group());
  person.voice(MINUTE);
  person.document(MINUTE, { name: 'talk.mp3', mime: 'audio/mpeg' });
  person.voice(MINUTE, { forwardedFrom: 'Someone' });
  seat.say(`@${hango.telegram.bot.username} what is said?`, { replyTo: seat.voice(MINUTE) });
  await settled(hango, hango.telegram);
  expect([transcriber.statuses, hango.telegram.calls('getFile')]).toEqual([[], []]);
  expect(new Set([...person.texts().slice(1), ...seat.texts()])).toEqual(new Set([en.failures.budget_exceeded()]));
});

test('a recording counts for as long as the service says, even a silent one, and can use up the budget', async () => {
  const person = await hango.join('Talker', { monthly_budget_usd: 0.04 });
  person.voice(Buffer.from('600s say: '));
  await person.next(en.failures.nothing_heard);
  person.voice(MINUTE);
  await person.next(en.failures.budget_exceeded());
  expect(await usageOf(person)).toMatchObject({ calls: 1, cost_usd: 0.045, estimated_cost_usd: 0 });
});

test('in a group, whoever asks about a recording pays, and not who made it', async () => {
  const [maker, asker] = [await hango.join('Maker'), await hango.join('Asker')];
  const group = hango.telegram.group();
  const replyTo = maker.in(group).voice(MINUTE);
  for (const _ of [1, 2]) await asker.in(group).ask(`@${hango.telegram.bot.username} what?`, /^ok$/, { replyTo });
  expect(await usageOf(maker)).toBeUndefined();
  expect(await usageOf(asker)).toMatchObject({ calls: 2, cost_usd: 2 * USD_A_MINUTE });
});

test('a recording counts once through a lost answer and a restart', async () => {
  const person = await hango.join('Patient');
  transcriber.beforeAnswer(() => Promise.reject(new Error('drop the connection')));
  person.voice(MINUTE);
  await person.next(/^ok$/);
  expect(await usageOf(person)).toMatchObject({ calls: 1, cost_usd: USD_A_MINUTE });

  const { reached, release } = holdTranscript();
  person.voice(Buffer.from('say:again'));
  await reached;
  await hango.restart({}, release);
  await person.next(/^ok$/);
  expect(await usageOf(person)).toMatchObject({ calls: 2, cost_usd: expect.closeTo((63 / 60) * USD_A_MINUTE, 9) });
});

test('one that is stopped at the service counts for as long as Telegram says', async () => {
  const person = await hango.join('Hasty');
  const { reached, release } = holdTranscript();
  person.voice(MINUTE);
  await reached;
  person.say('/stop');
  await settled(hango, hango.telegram);
  release();
  expect(await usageOf(person)).toMatchObject({ calls: 1, cost_usd: expect.closeTo((3 / 60) * USD_A_MINUTE, 9) });
});

test("in a group, /stop leaves another person's recording alone", async () => {
  const group = hango.telegram.group();
  const [speaker, other] = [(await hango.join('Speaker')).in(group), (await hango.join('Other')).in(group)];
  const { reached, release } = holdTranscript();
  speaker.say(`@${hango.telegram.bot.username} what is said?`, { replyTo: speaker.voice(MINUTE) });
  await reached;
  other.say('/stop');
  await expect.poll(() => hango.sql('select from telegram_inbox where arrival is not null')).toHaveLength(2);
  release();
  await speaker.next(/^ok$/);
});

test('a model that reports tokens is priced by them', async () => {
  await hango.restart({ HANGO_TRANSCRIBE_MODEL: 'gpt-4o-mini-transcribe' });
  const person = await hango.join('Tokens');
  person.voice(MINUTE);
  await person.next(/^ok$/);
  expect(await usageOf(person)).toMatchObject({ input_tokens: 600, output_tokens: 20, cost_usd: 0.0019 });
});

test("a household's own model is an estimate that the quota stops, until its price is set to nothing", async () => {
  const own = { HANGO_TRANSCRIBE_MODEL: 'home-whisper' };
  await hango.restart(own);
  const person = await hango.join('Home');
  // Telegram gives no duration for a file, so its 40 kB count as 10 s. The voice note lasts 3 s.
  person.document('say: '.padEnd(40_000), { name: 'talk.m4a', mime: 'audio/mp4' });
  await person.next(en.failures.nothing_heard);
  person.voice(Buffer.from('say: '));
  await person.next(en.failures.nothing_heard);
  expect(await usageOf(person)).toMatchObject({ cost_usd: 0.0013, estimated_cost_usd: 0.0013 });

  await hango.restart({ ...own, HANGO_MONTHLY_BUDGET_USD: '0' });
  person.voice(Buffer.from('say: '));
  await person.next(en.failures.quota_exceeded());

  await hango.restart({ ...own, HANGO_MONTHLY_BUDGET_USD: '0', HANGO_MODEL_PRICES: 'home-whisper=0/0' });
  person.voice(Buffer.from('say: '));
  await person.next(en.failures.nothing_heard);
  expect(await usageOf(person)).toMatchObject({ calls: 3, cost_usd: 0, estimated_cost_usd: 0 });
});

test("a refused set-up is not retried or blamed on the recording, and the admin gets the service's words once", async () => {
  const person = await hango.join('Unheard');
  const alerts = async () =>
    (await hango.admin.get('/v1/notifications')).data.filter(({ text }) => text.includes('transcription'));
  person.voice(Buffer.from('noise'));
  await person.next('could not turn that recording');
  expect(await alerts()).toEqual([]);

  await hango.restart({ HANGO_TRANSCRIBE_MODEL: 'whisper-1' });
  transcriber.statuses.length = 0;
  for (const _ of [1, 2]) {
    person.voice(MINUTE);
    await person.next('The admin has been told');
  }
  expect(transcriber.statuses).toEqual([404, 404]);
  expect(await alerts()).toMatchObject([{ text: expect.stringContaining('The model does not exist') }]);
});
