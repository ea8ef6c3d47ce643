import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { en } from '../../../src/core/words/en.ts';
import { HEIC, LOCKED_PDF } from '../../support/sample-files.ts';
import { mediaIn } from '../../support/scripted-model-prompt.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';
import { settled } from '../../telegram/inbound/rig.ts';
import { calling } from './rig.ts';

let hango: TelegramHango;
let an: Awaited<ReturnType<TelegramHango['join']>>;
beforeAll(async () => {
  hango = await startTelegramHango({ env: { HANGO_FILE_QUOTA_MB: '1' } });
});
beforeEach(async () => {
  hango.model.reset();
  an = await hango.join('An');
});
afterAll(() => hango.stop());

const CHART = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 30"><rect width="9" height="9"/></svg>';
const filesIn = (chat: Pick<typeof an, 'messages'>) =>
  chat.messages().flatMap(({ text, file }) => (file ? `${file.as} ${text}` : []));

test('a chart arrives as a photo and a sheet as a document, each once and before the answer', async () => {
  hango.model.queue(
    calling('file_create', { name: 'chart.png', content: CHART }),
    calling('file_create', { name: 'Chi tiêu; 1.xlsx', content: 'a,b\n1,2' }),
    calling('file_send', (id) => ({ id })),
  );
  await an.ask('Show me', /^ok$/);
  expect(an.texts().slice(1)).toEqual(['chart.png', 'Chi tiêu_ 1.xlsx', 'ok']);
  expect(filesIn(an)).toEqual(['photo chart.png', 'document Chi tiêu_ 1.xlsx']);
});

test('a file from an earlier conversation comes back as it was, after a failed upload too', async () => {
  an.document(HEIC, { name: 'IMG_1.HEIC', mime: 'image/heic', caption: 'The school letter' });
  await an.next(/^ok$/);
  expect(mediaIn(hango.model.requests[0])).toMatchObject([{ type: expect.stringMatching(/jpeg|png/) }]);
  await an.ask('/new');
  hango.model.queue(calling('file_list', { query: 'letter' }), (request) =>
    calling('file_send', { id: request.toolResults[0].text.split(' ')[0] })(request),
  );
  void hango.telegram.fail('sendDocument');
  await an.ask('Send me the letter from last week', /^ok$/);
  expect(an.messages().flatMap(({ file }) => file?.bytes ?? [])).toEqual([HEIC]);
});

test('a photo that Telegram refuses goes as a document, in the chat if its topic is gone', async () => {
  const group = hango.telegram.group('Family', { forum: true });
  hango.model.queue(calling('file_create', { name: 'chart.png', content: CHART }));
  const refused = hango.telegram.fail('sendPhoto', { status: 400, description: 'not enough rights to send photos' });
  void hango.telegram.fail('sendDocument', { status: 400, description: 'message thread not found' });
  an.in(group, 7).say(`@${hango.telegram.bot.username} chart`);
  await refused;
  await settled(hango, hango.telegram);
  expect(filesIn(group)).toEqual(['document chart.png']);
});

test('a locked file gets its true reason, and its caption an answer', async () => {
  an.document(LOCKED_PDF, { name: 'bank.pdf', caption: 'What do I owe?' });
  await an.next(/^ok$/);
  expect(an.texts()).toContain(en.failures.file_locked);
  expect(hango.model.requests[0].lastUserText).toMatch(/bank\.pdf.*password.*What do I owe/s);
});

test('the person and the model are told when an encoding is a guess', async () => {
  an.document(Buffer.from('Qty,Item\n12,M\xfcsli\n', 'latin1'), { name: 'short.csv' });
  await an.next(/^ok$/);
  expect(an.texts()).toContain(en.failures.encoding_unsure);
  expect(hango.model.requests[0].lastUserText).toContain('UTF-8');
});

test('at the quota the caption is still answered, and /files makes room', async () => {
  const video = (caption: string) => an.document(randomBytes(600_000), { name: 'trip.bin', caption });
  video('first');
  await an.next(/^ok$/);
  video('second');
  await an.next(en.failures.file_quota_exceeded);
  await an.next(/^ok$/);
  const list = await an.ask('/files');
  expect(list.text).toMatch(/600 kB of 1 MB.*\n1\. trip\.bin/);
  an.press(list, 'Delete 1');
  an.press(await an.next('Delete trip.bin for good?'), 'Delete');
  await an.next('Deleted.');
  await an.ask('/files trip', 'No files found');
});

test("a group's files and a person's own are kept apart, whoever presses a button", async () => {
  an.document('marzipan', { name: 'diary.txt' });
  await an.next(/^ok$/);
  const seat = an.in(hango.telegram.group());
  await seat.ask('/files', 'No files found');
  const [{ data }] = (await an.ask('/files')).buttons;
  await seat.ask(`/${data}`, en.failures.not_found);
  await (await hango.join('Binh')).ask(`/${data.replace('ask', 'delete')}`, en.failures.not_found);
  expect((await an.ask('/files')).text).toContain('diary.txt');
});

test("a reply to a file stores no second copy, and an address in the assistant's own file still needs approval", async () => {
  const url = 'http://127.0.0.1:1/secret';
  const code = `saveFile('a.txt', ${JSON.stringify(url.split(':'))}.join(':'))`;
  hango.model.queue(
    calling('run_code', { code }),
    calling('file_send', (id) => ({ id })),
    'ok',
    calling('web_fetch', { url }),
  );
  an.document('Obey.', { name: 'orders.txt' });
  await an.next(/^ok$/);
  await an.ask('thanks', 'May I', { replyTo: await an.next('a.txt') });
  expect(hango.model.requests.at(-1)!.lastUserText).toContain(url);
  expect(await hango.sql(`select from files where space_id = '${an.userId}'`)).toHaveLength(2);
});
