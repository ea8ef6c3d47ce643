import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { type Hango, startHango } from '../../support/hango.ts';
import { LOCKED_PDF, pdfOf } from '../../support/sample-files.ts';
import { runHango } from '../../support/server-process.ts';
import { attach, calling, download, namesIn, resultOf } from './rig.ts';

let hango: Hango;
let agent_id: string;
let an: Awaited<ReturnType<Hango['member']>>;
beforeAll(async () => {
  hango = await startHango({ env: { HANGO_FILE_QUOTA_MB: '5' } });
  agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
  an = await hango.member();
});
beforeEach(async () => {
  hango.model.reset();
  await hango.sql('delete from files');
});
afterAll(() => hango.stop());

const send = (name: string, content: Buffer | string, fields: object = { agent_id }) =>
  an.run({ ...fields, attachments: [attach(name, content)] });
const tryToSend = async (content: Buffer | string) =>
  (await an.request('POST', '/v1/runs', { agent_id, attachments: [attach('a.pdf', content)] })).body.error;
const newest = async () => (await an.get('/v1/files')).data[0];

test('a file is found by its name, caption, text or month, without accents, in any session', async () => {
  await send('scan-0042.pdf', pdfOf(['Dear parents, the excursion is insured.']), {
    agent_id,
    input: 'From the school',
  });
  await send('Học phí.txt', `${'filler '.repeat(9000)} Nguyễn 0912345678 運動会のお知らせ school`);
  const [letter, fees] = ['scan-0042.pdf', 'Học phí.txt'];
  expect(await namesIn(an)).toEqual([fees, letter]);
  expect(await namesIn(an, 'school')).toEqual([letter, fees]);
  expect(await namesIn(an, new Date().toISOString().slice(0, 7))).toEqual([fees, letter]);
  for (const query of ['hoc phi', 'nguyen', '0912', '運動会']) expect(await namesIn(an, query)).toEqual([fees]);
  for (const query of ['0042', 'excursions', 'insurance']) expect(await namesIn(an, query)).toEqual([letter]);
  for (const query of ['dentist', "%'\0", '1999-01']) expect(await namesIn(an, query)).toEqual([]);

  const { text } = await resultOf(hango, an, { agent_id }, 'file_list', { query: 'excursion' });
  expect(text).toMatch(/^\S+ "scan-0042.pdf" \(\d{4}-\d\d-\d\d, 1 kB\), sent with "From the school"$/);
});

test('a download has the same bytes, and is never a page, whatever its name', async () => {
  const page = '<!doctype html><script>alert(1)</script>';
  await send('../Hóa đơn"\r\nSet-Cookie: a\u202E.html', page);
  const response = await download(hango, an, (await newest()).id);
  expect(await response.text()).toBe(page);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'content-type': expect.stringMatching(/^text\/plain/),
    'content-disposition': expect.stringMatching(
      /^attachment; .*UTF-8''\.\._H%C3%B3a%20%C4%91%C6%A1n___Set-Cookie%3A%20a_\.html$/,
    ),
    'x-content-type-options': 'nosniff',
    'content-security-policy': expect.stringContaining('sandbox'),
  });
});

test('the quota refuses a file and names the remedy, which works', async () => {
  const bytes = randomBytes(3_000_000);
  await send('one.bin', bytes);
  const { id, ...rest } = await newest();
  expect(rest).toEqual({ name: 'one.bin', media_type: expect.any(String), size: bytes.length });
  expect(Buffer.from(await (await download(hango, an, id)).arrayBuffer()).equals(bytes)).toBe(true);
  const runs = await an.get('/v1/runs');
  expect(await tryToSend(bytes)).toEqual({
    code: 'file_quota_exceeded',
    message: expect.stringMatching(/5 MB.*DELETE/),
  });
  expect(await an.get('/v1/runs')).toEqual(runs);
  expect((await hango.admin.run({ agent_id, attachments: [attach('mine', bytes)] })).status).toBe('succeeded');
  await an.delete(`/v1/files/${id}`);
  expect((await send('two.bin', bytes)).status).toBe('succeeded');
});

test('a file that cannot be read gets its true reason, and a large body its usual errors', async () => {
  expect(await tryToSend(LOCKED_PDF)).toEqual({
    code: 'file_locked',
    message: expect.stringMatching(/a\.pdf.*password/),
  });
  expect(await tryToSend('%PDF-1.7\nnothing more')).toMatchObject({ code: 'file_damaged' });
  expect(await tryToSend('')).toMatchObject({ code: 'file_empty' });
  const data = `${'a'.repeat(2e6)}!`;
  const { body } = await an.request('POST', '/v1/runs', { agent_id, attachments: [{ data }] });
  expect(body.error.message).toContain('attachments.0.data: must be base64');
  const headers = { authorization: `Bearer ${an.key}`, 'content-type': 'application/json' };
  const broken = await fetch(`${hango.url()}/v1/runs`, { method: 'POST', headers, body: `{"input": "${data}` });
  expect((await broken.json()).error.code).toBe('invalid_json');
  expect(await namesIn(an)).toEqual([]);
});

test('large uploads that come together are all taken, and a repeat stores nothing twice', async () => {
  const body = { agent_id, attachments: [attach('same.bin', randomBytes(1_000_000))] };
  const post = (key: string) => an.post('/v1/runs', body, { 'idempotency-key': key });
  const runs = await Promise.all(['a', 'b', 'a'].map(post));
  expect(new Set(runs.map(({ id }) => id)).size).toBe(2);
  expect(await namesIn(an)).toHaveLength(2);
  for (const { id } of runs) await (await an.follow(id)).finish();
});

test('a deleted file leaves the prompt, and the conversation goes on', async () => {
  hango.model.script(() => ({ thinking: 'hm', text: 'ok' }));
  const { session_id } = await send('diary.txt', 'marzipan');
  await an.delete(`/v1/files/${(await newest()).id}`);
  expect((await an.run({ session_id })).output).toBe('ok');
  expect(hango.model.requests.at(-1)!.transcript).toMatch(/^(?!.*marzipan).*diary\.txt.*has been deleted/s);
  expect([hango.model.refusals, await hango.sql('select from file_pages union all select from file_chunks')]).toEqual([
    [],
    [],
  ]);
});

test('files go with their conversation unless a fork has them, and with their owner', async () => {
  const binh = await hango.member();
  hango.model.queue(calling('file_create', { name: 'made.txt', content: 'x' }));
  const { session_id } = await binh.run({ agent_id, attachments: [attach('early.txt', 'x')] });
  await binh.post(`/v1/sessions/${session_id}/fork`, {});
  await binh.run({ session_id, attachments: [attach('late.txt', 'x')] });
  await binh.delete(`/v1/sessions/${session_id}`);
  expect(await namesIn(binh)).toEqual(['made.txt', 'early.txt']);
  await hango.admin.delete(`/v1/users/${binh.id}`);
  expect(await hango.sql('select from files')).toEqual([]);
});

test("a sandbox has its own files, and none of its person's", async () => {
  await send('real.txt', 'marzipan');
  const { id } = await newest();
  const { id: session_id } = await an.post('/v1/sessions', { agent_id, sandbox: true });
  const attachments = [attach('case.txt', 'nougat')];
  const own = await resultOf(hango, an, { session_id, attachments }, 'file_read', (id) => ({ id }));
  expect(own.text).toContain('nougat');
  expect((await resultOf(hango, an, { session_id }, 'file_read', { id })).isError).toBe(true);
  expect((await resultOf(hango, an, { session_id }, 'file_list', {})).text).toMatch(/^\S+ "case\.txt"[^\n]*$/);
  expect(await namesIn(an)).toEqual(['real.txt']);
});

test('a file that cannot be made is an error for the model, and nothing is sent', async () => {
  const { text, isError, run } = await resultOf(hango, an, { agent_id }, 'file_create', {
    name: 'a.pdf',
    content: 'x',
  });
  expect([isError, text, run.files, await namesIn(an)]).toEqual([true, expect.stringContaining('.docx'), [], []]);
});

test('the command line finds, saves and deletes a file, and overwrites none', async () => {
  await send('Học phí.txt', 'marzipan');
  const path = join(hango.dir, 'saved');
  const run = (...args: string[]) =>
    runHango(['files', ...args], { HOME: hango.env.HOME, HANGO_URL: hango.url(), HANGO_KEY: an.key });
  expect((await run('list', 'marzipan')).stdout).toMatch(/Học phí\.txt +8/);
  await run('get', 'hoc phi.txt', path);
  expect(readFileSync(path, 'utf8')).toBe('marzipan');
  expect(await run('get', 'hoc phi.txt', path)).toMatchObject({ code: 1, stderr: expect.stringContaining('EEXIST') });
  await run('delete', 'hoc phi.txt', '--yes');
  expect(await namesIn(an)).toEqual([]);
});

test('a fork keeps a file that a task saved and its parent sent', async () => {
  hango.model.queue(
    calling('task', { prompt: 'Save it.' }),
    calling('run_code', { code: 'saveFile("a.txt", "x")' }),
    ({ toolResults }) => toolResults[0].text,
    calling('file_send', (id) => ({ id })),
  );
  const { session_id } = await an.run({ agent_id });
  await an.post(`/v1/sessions/${session_id}/fork`, {});
  await an.delete(`/v1/sessions/${session_id}`);
  expect(await namesIn(an)).toEqual(['a.txt']);
});

test('code that fails after much output is told why, and of no pages that it could not read', async () => {
  const code = 'console.log("x ".repeat(20000)); nothing()';
  const { text, isError } = await resultOf(hango, an, { agent_id }, 'run_code', { code });
  expect([isError, text]).toEqual([true, expect.stringMatching(/^ReferenceError.*\[Cut short[^\n]*$/s)]);
});

test('a document that was made can be read and found again', async () => {
  const { run } = await resultOf(hango, an, { agent_id }, 'file_create', {
    name: 'Thư.docx',
    content: '# Chuyến đi\n\nFriday',
  });
  expect((await resultOf(hango, an, { agent_id }, 'file_read', { id: run.files[0].id })).text).toContain('# Chuyến đi');
  expect(await namesIn(an, 'chuyen')).toEqual(['Thư.docx']);
});
