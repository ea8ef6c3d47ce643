import sharp from 'sharp';
import { afterAll, afterEach, assert, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { type Hango, startHango } from '../../support/hango.ts';
import { pdfOf, photo } from '../../support/sample-files.ts';
import { mediaIn } from '../../support/scripted-model-prompt.ts';
import { attach, calling, download, resultOf } from './rig.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true, openai: true, env: { HANGO_COMPACT_TOKENS: '200000' } });
});
beforeEach(() => hango.model.reset());
afterEach(() => assert.deepEqual(hango.model.refusals, []));
afterAll(() => hango.stop());

const lastRequest = () => hango.model.requests.at(-1)!;
const clause = (page: number) => `Clause ${page} of the lease holds for as long as the tenant pays.\n`.repeat(35);
/** Page 20 is a scan. */
const LEASE = pdfOf(Array.from({ length: 25 }, (_, index) => (index === 19 ? '' : clause(index + 1))));
const STATEMENT = ['Date;Text;Amount', ...Array(900).fill('01.02.2027;Café Müller, Hauptstraße;-1.000,10')].join(
  '\r\n',
);

describe.each(['anthropic', 'claude_cli'] as const)('on %s', (provider) => {
  let agent_id: string;
  beforeAll(async () => {
    agent_id = await hango.agent(provider);
  });

  test('a long PDF opens with its start, and is read by page, a scan as a picture', async () => {
    hango.model.queue(
      calling('file_read', (id) => ({ id, find: 'CLAUSE 14 ' })),
      calling('file_read', (id) => ({ id, page: 20 })),
    );
    const attachments = [attach('lease.pdf', LEASE)];
    expect((await hango.admin.run({ agent_id, attachments })).output).toBe('ok');
    const [opened, found, scan] = hango.model.requests;
    expect(opened.transcript).toMatch(/only its start, up to page 3 of 25.*\[page 1\]\nClause 1 /s);
    expect([opened.transcript.includes('Clause 4 '), mediaIn(opened)]).toEqual([false, []]);
    expect(found.toolResults[0].text).toMatch(/\[page 14\]\nClause 14 .*\[Pages 14 to \d+ of 25\./s);
    expect(mediaIn(scan)).toMatchObject([{ type: expect.stringMatching(/^image/) }]);
  });

  test('when the pages of short PDFs pass the limit, the oldest make room for the newest', async () => {
    let target: object = { agent_id };
    const counts: number[] = [];
    for (const name of 'abcde') {
      const { session_id } = await hango.admin.run({
        ...target,
        attachments: [attach(name, pdfOf(Array(10).fill(name)))],
      });
      target = { session_id };
      counts.push(mediaIn(lastRequest()).length);
    }
    expect(counts).toEqual([1, 2, 3, 4, 2]);
    expect(mediaIn(lastRequest()).at(-1)!.bytes).toEqual(pdfOf(Array(10).fill('e')));
  });

  test('code sums a statement, and what it saves is sent without passing through the model', async () => {
    const code = `const rows = files[0].rows.slice(1);
      console.log(rows.reduce((sum, row) => sum + row[2], 0).toFixed(2));
      saveFile('spent.csv', rows.map((row) => [row[1].toUpperCase(), -row[2]]));`;
    hango.model.queue(
      calling('run_code', (id) => ({ code, files: [id] })),
      calling('file_send', (id) => ({ id })),
    );
    const run = await hango.admin.run({
      agent_id,
      attachments: [attach('bank.csv', Buffer.from(STATEMENT, 'latin1'))],
    });
    expect(hango.model.requests[1].toolResults[0].text).toContain('-900090.00');
    expect(lastRequest().transcript).not.toContain('MÜLLER');
    expect(run.files).toEqual([
      { id: expect.any(String), name: 'spent.csv', media_type: 'text/csv', size: expect.any(Number) },
    ]);
    expect(run.events.filter(({ type }) => type === 'file').map(({ data }) => data)).toEqual(run.files);
    const saved = await (await download(hango, hango.admin, run.files[0].id)).text();
    expect(saved.match(/CAFÉ MÜLLER.*1000\.1/g)).toHaveLength(900);
  });
});

test('a photo reaches the model small and without its location, and is kept as it was', async () => {
  const original = await photo(4000, 3000);
  const { session_id } = await hango.admin.run({
    agent_id: await hango.agent(),
    attachments: [attach('a.jpg', original)],
  });
  const shown = await sharp(mediaIn(lastRequest())[0].bytes).metadata();
  expect([shown.width, shown.exif]).toEqual([1568, undefined]);
  const { id } = (await hango.admin.messages(session_id))[0].content.find(({ type }) => type === 'attachment');
  expect(Buffer.from(await (await download(hango, hango.admin, id)).arrayBuffer()).equals(original)).toBe(true);
});

test('a file of another type is kept, and the model is told of it', async () => {
  const attachments = [attach('song.ogg', Buffer.concat([Buffer.from('OggS'), Buffer.alloc(100)]))];
  const { run } = await resultOf(
    hango,
    hango.admin,
    { agent_id: await hango.agent(), attachments },
    'file_send',
    (id) => ({ id }),
  );
  expect(hango.model.requests[0].lastUserText).toMatch(/file "song\.ogg".*cannot/);
  expect(run.files).toMatchObject([{ name: 'song.ogg', size: 104 }]);
});

test('only the newest long file keeps its start, and thinking survives the change', async () => {
  hango.model.script(() => ({ thinking: 'hm', text: 'ok' }));
  let target: object = { agent_id: await hango.agent() };
  for (const name of ['first', 'second', 'third']) {
    const { session_id } = await hango.admin.run({
      ...target,
      attachments: [attach(name, `${name} line\n`.repeat(9000))],
    });
    target = { session_id };
  }
  const before = lastRequest().transcript;
  expect(new Set(before.match(/\w+(?= line)/g))).toEqual(new Set(['third']));
  expect(before.match(/not shown here; file_read opens it/g)).toHaveLength(2);
  const { usage } = await hango.admin.run(target);
  expect(usage.cache_creation_input_tokens).toBeLessThan(usage.cache_read_input_tokens / 10);
});

test('a heavy PDF of a few pages is shown as text and pictures, until the next one comes', async () => {
  const heavy = (name: string) => [attach(name, pdfOf([name], 3_100_000))];
  const { session_id } = await hango.admin.run({ agent_id: await hango.agent(), attachments: heavy('old') });
  await hango.admin.run({ session_id, attachments: heavy('new') });
  expect([mediaIn(lastRequest()).length, lastRequest().transcript.match(/(?<=\[page 1\]\n)\w+/g)]).toEqual([
    1,
    ['new'],
  ]);
});

test('PDFs that do not fit in one request as they are come as their pages', async () => {
  const attachments = 'abcde'.split('').map((name) => attach(name, pdfOf(Array(10).fill(`Letter ${name}`))));
  await hango.admin.run({ agent_id: await hango.agent(), attachments });
  expect([mediaIn(lastRequest()), lastRequest().transcript.match(/Letter \w/g)!.length]).toEqual([[], 50]);
});

test('a request holds the newest pictures that fit, and names the others, which can be opened again', async () => {
  const picture = await photo(64, 64);
  const batch = (from: number) => Array.from({ length: 15 }, (_, index) => attach(`${from + index}.jpg`, picture));
  const { session_id } = await hango.admin.run({ agent_id: await hango.agent(), attachments: batch(0) });
  const shown = [];
  for (const from of [15, 30]) {
    await hango.admin.run({ session_id, attachments: batch(from) });
    shown.push(mediaIn(lastRequest()).length);
  }
  expect(shown).toEqual([30, 24]);
  const [, id] = /"0\.jpg", id (\S+)\. It is not shown/.exec(lastRequest().transcript)!;
  await resultOf(hango, hango.admin, { session_id }, 'file_read', { id });
  expect(mediaIn(lastRequest())).toHaveLength(25);
});

test('an agent without file_read gets a long text whole', async () => {
  const attachments = [attach('book.txt', `${'word '.repeat(30_000)}The end.`), attach('lease.pdf', LEASE)];
  await hango.admin.run({ agent_id: await hango.agent('anthropic', { tools: [] }), attachments });
  expect(lastRequest().lastUserText).toContain(`${'word '.repeat(30_000)}The end.`);
  expect(lastRequest().lastUserText).toMatch(/\[page 20\]\s+\[a scan, not shown\].*Clause 25/s);
});

test('a summary names the files that it replaces, so that a question is answered from the file', async () => {
  const { session_id } = await hango.admin.run({
    agent_id: await hango.agent(),
    attachments: [attach('lease.pdf', LEASE)],
  });
  for (const input of ['one', 'two']) {
    await hango.admin.run({ session_id, input });
    await (await hango.admin.follow((await hango.admin.post(`/v1/sessions/${session_id}/compact`)).id)).finish();
  }
  hango.model.queue((request) =>
    calling('file_read', { id: /(\S+) "lease\.pdf"/.exec(request.transcript)![1], page: 25 })(request),
  );
  await hango.admin.run({ session_id });
  expect(lastRequest().toolResults[0].text).toContain('Clause 25 ');
});

test("a page's picture that is asked for does not change how the file was shown before", async () => {
  const attachments = [attach('lease.pdf', LEASE)];
  hango.model.queue((request) => ({
    thinking: 'hm',
    ...calling('file_read', (id) => ({ id, picture: true }))(request),
  }));
  await hango.admin.run({ agent_id: await hango.agent(), attachments });
  expect(hango.model.requests.map((request) => mediaIn(request).length)).toEqual([0, 1]);
});

test('a chat completion takes a large picture, and is offered no tool that sends a file', async () => {
  const url = `data:image/jpeg;base64,${(await photo(3000, 2000)).toString('base64')}`;
  const messages = [{ role: 'user', content: [{ type: 'image_url', image_url: { url } }] }];
  await hango.admin.post('/v1/chat/completions', { model: await hango.agent('openai'), messages });
  expect([url.length > 1e6, mediaIn(lastRequest()).length]).toEqual([true, 1]);
  expect(lastRequest().toolNames.filter((name) => name.startsWith('file_'))).toEqual(['file_list', 'file_read']);
});
