import { zipSync } from 'fflate';
import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import read from '../../../../src/core/files/readers/read.worker.ts';
import { noise } from '../../../support/sample-files.ts';

const GERMAN = 'Tag;Zweck;Betrag\n02.01.2026;Überweisung für die Miete und das Essen in der Schule;-850,00 €\n';
/** The start of the container of old Office files, and of new ones that have a password. */
const CONTAINER = Buffer.concat([Buffer.from('d0cf11e0a1b11ae1', 'hex'), Buffer.alloc(1016)]);

test.each([
  ['utf8', false, 'The children are to meet at the café in the morning with their parents.'],
  ['utf8', true, GERMAN],
  ['utf16le', true, GERMAN],
  ['utf16be', true, GERMAN],
  ['utf16le', false, GERMAN],
  ['windows-1252', false, GERMAN],
  ['windows-1258', false, 'Chuyê\u0309n tiê\u0300n ho\u0323c phí cho con và các khoa\u0309n cu\u0309a trươ\u0300ng'],
  [
    'shift_jis',
    false,
    '日付,内容,金額\n2026/01/02,スーパーで買い物をしました,1200\n2026/01/03,電気料金の支払いです,5400\n',
  ],
])('text in %s is decoded (byte order mark: %s)', async (encoding, addBOM, text) => {
  const reading = await read({ name: 'file', bytes: iconv.encode(text, encoding, { addBOM }) });
  expect(reading).toMatchObject({ pages: [{ text: text.normalize() }], isEncodingUnsure: false });
});

test('an encoding is told from letters that come late in the file', async () => {
  const bytes = iconv.encode('Die Miete ist bezahlt.\n'.repeat(3000) + GERMAN, 'windows-1252');
  expect((await read({ name: 'notes.txt', bytes })).pages.at(-1)?.text).toContain(GERMAN);
});

test('a guessed encoding is reported, with the remedy', async () => {
  const reading = await read({
    name: 'a.csv',
    bytes: iconv.encode('Date,Text,Amount\n2026-01-02,Café,£4.50\n', 'latin1'),
  });
  expect(reading).toMatchObject({ isEncodingUnsure: true, remark: expect.stringContaining('CSV UTF-8') });
});

test.each([
  ['text/csv', 'BMW,2019\nKia,2021\n'],
  ['text/plain', 'Hello, all\nThe bus is late, again\nThanks, bye\n'],
  ['text/plain', '{"a":1,"b":2}\n{"a":3,"b":4}\n'],
  ['text/plain', '<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"/>'],
  ['text/plain', '<!doctype html><script>alert(1)</script>'],
  ['text/plain', 'BEGIN:VCALENDAR\nDTSTART;TZID=UTC:20260102T080000\nEND:VCALENDAR\n'],
  ['text/plain', ''],
])('the type goes by the bytes: %s for %j', async (mediaType, text) => {
  expect(await read({ name: 'photo.jpg', bytes: Buffer.from(text) })).toMatchObject({ mediaType, pages: [{ text }] });
});

test.each([
  ['data.bin', noise(500), 'application/octet-stream', /cannot be read\.$/],
  ['photos.zip', Buffer.from(zipSync({ 'a.txt': noise(9) })), 'application/zip', /cannot be read\.$/],
  ['letter', Buffer.from('{\\rtf1 Hello}'), 'application/rtf', /\.docx/],
  ['budget.xls', CONTAINER, 'application/x-cfb', /\.xlsx/],
])('%s is kept unread', async (name, bytes, mediaType, remark) => {
  expect(await read({ name, bytes })).toMatchObject({
    mediaType,
    pages: [],
    opening: 0,
    remark: expect.stringMatching(remark),
  });
});

test('an Office file with a password is refused as locked, under a shortened name', async () => {
  const bytes = Buffer.concat([CONTAINER, Buffer.from('EncryptedPackage', 'utf16le')]);
  const message = expect.stringMatching(/^"a{100}" is protected by a password/);
  await expect(read({ name: 'a'.repeat(300), bytes })).rejects.toMatchObject({
    code: 'file_locked',
    status: 422,
    message,
  });
});

test('text of over 20 million characters is refused', async () => {
  await expect(read({ name: 'log', bytes: Buffer.alloc(20_000_001, 'a') })).rejects.toMatchObject({ status: 413 });
});
