import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { en } from '../../../src/core/words/en.ts';
import { parseConfig } from '../../../src/platform/config/config.ts';
import { PDF } from '../../support/files.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';
import { PIXEL } from '../../support/telegram-api.ts';
import { startTranscriber, type Transcriber } from '../../support/transcriber.ts';
import { settled } from './rig.ts';

let transcriber: Transcriber;
let hango: TelegramHango;
let an: Awaited<ReturnType<TelegramHango['join']>>;

beforeAll(async () => {
  transcriber = await startTranscriber();
  const env = {
    OPENAI_BASE_URL: `${transcriber.url}/v1`,
    OPENAI_API_KEY: transcriber.key,
    HANGO_TRANSCRIBE_MODEL: 'gpt-transcribe',
  };
  hango = await startTelegramHango({ cli: true, env });
});
beforeEach(async () => {
  hango.model.reset();
  an = await hango.join('An');
});
afterAll(async () => {
  await hango.stop();
  transcriber.close();
});

/** The messages of each model call, once everything is answered. */
async function prompts() {
  await settled(hango, hango.telegram);
  return hango.model.requests.map(({ body }) => JSON.stringify(body.messages));
}
const images = (prompt: string) => prompt.match(/"image\/png"/g)?.length;
const replies = () => an.texts().slice(1);

test.each(['anthropic', 'claude_cli'])('a photo, a PDF and a text file reach the model on %s', async (provider) => {
  const person = provider === 'claude_cli' ? await hango.joinAdmin() : an;
  const fields = { media_group_id: provider };
  person.photo(PIXEL, { fields, caption: 'Read these' });
  person.document(PDF, { fields, name: 'bill.pdf', mime: 'application/pdf' });
  person.document('eggs', { fields, name: 'list.txt' });
  const [prompt, ...others] = await prompts();
  for (const part of ['Read these', '"image/png"', PDF.toString('base64'), ']\\neggs']) expect(prompt).toContain(part);
  expect(others).toEqual([]);
  expect(hango.model.requests[0]?.toolNames[0]?.startsWith('mcp__')).toBe(provider === 'claude_cli');
});

test('an album is one run, with a photo that comes late and one that is slow', async () => {
  const download = hango.telegram.hold('download');
  const [{ media_group_id }] = an.album([PIXEL, PIXEL], { caption: 'Which?' });
  await hango.telegram.confirmed();
  an.photo(PIXEL, { fields: { media_group_id } });
  await download.reached;
  download.release();
  expect((await prompts()).map(images)).toEqual([3]);
});

test('the good items of an album go through, up to the limit, and the others are explained', async () => {
  const fields = { media_group_id: 'mixed' };
  an.send({ animation: { file_id: 'v' }, caption: 'Our trip' }, { fields });
  an.photo(PIXEL, { fields, size: 21e6 });
  an.album(Array(10).fill(PIXEL));
  an.album(Array(10).fill(PIXEL));
  an.album([PIXEL, PIXEL]);
  const all = await prompts();
  expect(all.map(images)).toEqual([20]);
  expect(all[0]).toContain('Our trip');
  const { unsupported_attachment, attachment_too_large, too_many_attachments } = en.failures;
  expect(replies()).toEqual([[unsupported_attachment, attachment_too_large, too_many_attachments].join('\n\n'), 'ok']);
});

test('what cannot be read is explained, where possible without a download, and spoils nothing', async () => {
  const fetches = hango.telegram.calls('getFile').length;
  an.sticker();
  an.document('x', { size: 30e6, mime: 'application/pdf' });
  an.document('%PDF-1.4', { name: 'a.pdf' });
  expect(await prompts()).toEqual([]);
  expect(hango.telegram.calls('getFile')).toHaveLength(fetches + 1);
  const { unsupported_attachment: unsupported, attachment_too_large: tooLarge } = en.failures;
  expect(replies()).toEqual([unsupported, tooLarge, en.failures.file_damaged]);
  await an.ask('hello', /^ok$/);
});

test('a reply brings the photo that it is about', async () => {
  const seat = an.in(hango.telegram.group());
  seat.say(`@${hango.telegram.bot.username} what is it?`, { replyTo: seat.photo(PIXEL, { caption: 'Look' }) });
  expect((await prompts()).map(images)).toEqual([1]);
  expect(hango.model.requests[0]?.lastUserText).toContain('from "An", with the attached "photo.jpg": "Look"');
});

test('a download is tried again, and one that keeps failing is explained without the token', async () => {
  void hango.telegram.fail('download');
  an.photo();
  expect((await prompts()).map(images)).toEqual([1]);
  void hango.telegram.fail('getFile', { status: 0 });
  void hango.telegram.fail('download', { status: 0, times: 3 });
  an.photo();
  await an.next(en.failures.download_failed);
  expect(JSON.stringify(hango.logs)).toContain('download_failed');
  expect(JSON.stringify(hango.logs)).not.toContain(hango.telegram.token);
});

test('a voice note is transcribed, and silence or a failure is explained', async () => {
  an.voice(Buffer.from('say:Mua trứng'));
  await an.next(/^ok$/);
  an.voice(Buffer.from('say: '));
  an.voice(Buffer.from('noise'));
  expect(await prompts()).toEqual([expect.stringContaining('Mua trứng')]);
  expect(replies()).toEqual(['ok', en.failures.nothing_heard, en.failures.transcription_failed]);
  // What the service refused cost nothing.
  expect(await hango.sql(`select from usage_records where provider = 'transcription'`)).toHaveLength(2);
});

test('without a transcription service, the person is told so', async () => {
  await hango.restart({ OPENAI_BASE_URL: undefined, OPENAI_API_KEY: undefined });
  an.voice();
  expect(await prompts()).toEqual([]);
  expect(replies()).toEqual([en.failures.transcription_off]);
});

test('a key goes only to the endpoint that it was set for', () => {
  const own = 'http://127.0.0.1:1/v1';
  const openai = { OPENAI_API_KEY: 'openai' };
  expect(parseConfig(openai).transcribe).toMatchObject({ baseUrl: 'https://api.openai.com/v1', apiKey: 'openai' });
  expect(parseConfig({ ...openai, HANGO_TRANSCRIBE_BASE_URL: own }).transcribe).toEqual({
    baseUrl: own,
    model: 'gpt-transcribe',
  });
  expect(() => parseConfig({ ...openai, HANGO_TRANSCRIBE_API_KEY: 'own' })).toThrow('HANGO_TRANSCRIBE_BASE_URL');
});
