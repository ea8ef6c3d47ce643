import { rmSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { PDF, PNG } from '../../../support/files.ts';
import { type Hango, startHango } from '../../../support/hango.ts';
import { probeTools } from '../../../support/probe-tools.ts';
import type { ModelRequest, Reply } from '../../../support/scripted-model.ts';
import { partsOf } from '../../../support/scripted-model-prompt.ts';
import { invalidRequest } from '../../../support/scripted-model-refusals.ts';
import { pathsUnder } from '../observe.ts';

const { probe, tools } = probeTools();
let hango: Hango;
let agent_id: string;

beforeAll(async () => {
  hango = await startHango({ cli: true, tools });
  agent_id = await hango.agent('claude_cli', { tools: ['send'] });
});
afterAll(() => hango.stop());
beforeEach(() => {
  hango.model.reset();
  probe.reset();
});

const filler = (length: number) => 'word '.repeat(length / 5);
const file = (name: string, bytes: Buffer | string) => ({ name, data: Buffer.from(bytes).toString('base64') });
const lastRequest = () => hango.model.requests.at(-1)!;
const marksIn = (text: string) => text.match(/mark-\w+/g) ?? [];
const noticesOf = (run: { events: { type: string; data: { code: string } }[] }) =>
  run.events.filter(({ type }) => type === 'notice').map(({ data }) => data.code);

/** A session with a turn for each of `inputs`, and one more that is undone. */
async function undoneAfter(inputs: object[]): Promise<string> {
  const session_id = (await hango.admin.post('/v1/sessions', { agent_id })).id;
  for (const input of [...inputs, { input: 'mark-undone' }])
    expect((await hango.admin.run({ session_id, ...input })).status).toBe('succeeded');
  await hango.admin.post(`/v1/sessions/${session_id}/rewind`);
  return session_id;
}

test('an undo takes only the last turn from a long chat, also when the transcript is gone', async () => {
  probe.act = async () => `${filler(10_000)}mark-result`;
  hango.model.queue({ calls: [{ name: 'send', input: { text: `${filler(10_000)}mark-call` } }] });
  const attachments = [file('a.txt', `${filler(160_000)}mark-file`), file('a.png', PNG), file('a.pdf', PDF)];
  const session_id = await undoneAfter([
    { input: 'mark-first', attachments },
    ...[1, 2, 3].map((turn) => ({ input: `${filler(80_000)}mark-long${turn}` })),
    ...Array(8).fill({ input: 'more' }),
  ]);
  const earlier = ['file', 'first', 'call', 'result', 'long1', 'long2', 'long3'];

  async function expectWhole(input: string, ...marks: string[]) {
    expect(noticesOf(await hango.admin.run({ session_id, input }))).toEqual([]);
    const { transcript, body } = lastRequest();
    expect(marksIn(transcript)).toEqual([...earlier, ...marks].map((name) => `mark-${name}`));
    const media = body.messages.flatMap(({ content }) => partsOf(content)).filter(({ source }) => source);
    expect(media.map(({ type }) => type)).toEqual(['image', 'document']);
  }
  await expectWhole('mark-next', 'next');
  await hango.restart({}, () => {
    for (const path of pathsUnder(hango.claude.home)) if (path.endsWith('.jsonl')) rmSync(path);
  });
  await expectWhole('mark-last', 'next', 'last');
});

describe('a history that does not fit the model', () => {
  const tooLong = invalidRequest('prompt is too long: 200001 tokens > 200000 maximum');
  const tooLarge = { status: 413, error: { type: 'request_too_large', message: 'Request exceeds the maximum size' } };
  const turns = [1, 2, 3, 4].map((turn) => ({ input: `mark-${turn} ${filler(30_000)}` }));

  /** A model with room for one of `turns`. Its summary keeps the marks that it has read. */
  const smallModel =
    (refusal: Reply) =>
    ({ transcript, lastUserText }: ModelRequest): Reply => {
      if (transcript.length > 50_000) return refusal;
      return lastUserText.includes('[hango: compaction]') ? `Gist: ${marksIn(transcript).join(' ')}` : 'ok';
    };

  test('has its older part summarised, and the new message answered', async () => {
    const session_id = await undoneAfter(turns);
    hango.model.script(smallModel(tooLong));
    const run = await hango.admin.run({ session_id, input: 'mark-new' });
    expect(run).toMatchObject({ status: 'succeeded', output: 'ok', text: 'ok', iterations: 1 });
    expect(noticesOf(run)).toEqual(['compacting']);
    expect(marksIn(lastRequest().transcript)).toEqual(['mark-1', 'mark-2', 'mark-3', 'mark-4', 'mark-new']);
    expect(lastRequest().transcript).toContain(turns[3].input);
    expect(await hango.admin.messages(session_id)).toHaveLength(10);

    hango.model.requests.length = 0;
    expect((await hango.admin.run({ session_id })).output).toBe('ok');
    expect(hango.model.requests).toHaveLength(1);
  });

  test('loses nothing to a summary of the CLI’s own that leaves out the oldest turns', async () => {
    const session_id = (await hango.admin.post('/v1/sessions', { agent_id })).id;
    for (const input of turns) await hango.admin.run({ session_id, ...input });
    hango.model.script(smallModel(tooLong));
    const run = await hango.admin.run({ session_id, input: 'mark-new' });
    expect(run).toMatchObject({ output: 'ok', text: 'ok' });
    expect(marksIn(lastRequest().transcript)).toEqual(['mark-1', 'mark-2', 'mark-3', 'mark-4', 'mark-new']);
  });

  test('in bytes is read whole by a manual compaction', async () => {
    const session_id = await undoneAfter(turns.slice(0, 2));
    hango.model.script(smallModel(tooLarge));
    await (await hango.admin.follow((await hango.admin.post(`/v1/sessions/${session_id}/compact`)).id)).finish();
    await hango.admin.run({ session_id });
    expect(lastRequest().transcript).toContain('Gist: mark-1 mark-2');
  });

  test('only after a tool call goes on without repeating the call', async () => {
    const session_id = await undoneAfter(turns.slice(0, 1));
    probe.act = async () => `mark-result ${filler(12_000)}`;
    hango.model.queue({ calls: [{ name: 'send', input: { text: filler(12_000) } }] });
    // The CLI's own compaction is refused too.
    hango.model.script((request) => (request.body.messages.length > 2 ? tooLong : smallModel(tooLong)(request)));
    expect(await hango.admin.run({ session_id, input: 'mark-new' })).toMatchObject({ output: 'ok', iterations: 2 });
    expect(marksIn(lastRequest().transcript)).toEqual(['mark-1', 'mark-new', 'mark-result']);
    expect(probe.ran).toHaveLength(1);
  });

  test('blames the new message only if that does not fit alone, and then keeps the rest word for word', async () => {
    const session_id = await undoneAfter(turns.slice(0, 1));
    hango.model.script(smallModel(tooLong));
    expect((await hango.admin.run({ session_id, input: filler(60_000) })).error.code).toBe('input_refused');
    expect((await hango.admin.run({ session_id })).output).toBe('ok');
    expect(lastRequest().transcript).toContain(turns[0].input);
  });

  test('even one message at a time fails as too long', async () => {
    const session_id = await undoneAfter([{ input: filler(60_000) }, { input: 'more' }, { input: 'more' }]);
    hango.model.script(smallModel(tooLong));
    expect((await hango.admin.run({ session_id })).error).toMatchObject({
      code: 'context_too_long',
      message: expect.stringContaining('The conversation is too long'),
    });
  });
});

test('a file that the CLI drops from the prompt is reported', async () => {
  const session_id = await undoneAfter([{ attachments: [file('a.pdf', PDF)] }]);
  hango.model.queue(invalidRequest('A maximum of 600 PDF pages may be provided.'));
  const run = await hango.admin.run({ session_id });
  expect([run.output, noticesOf(run)]).toEqual(['ok', ['history_cut']]);
});
