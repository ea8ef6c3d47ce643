import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { addNote } from '../../../src/core/sessions/notes.ts';
import { type Hango, startHango } from '../../support/hango.ts';

let hango: Hango;
let agent_id: string;
beforeAll(async () => {
  hango = await startHango({ cli: true });
  agent_id = await hango.agent();
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const large = (text: string, input_tokens = 61_000) => ({ text, thinking: 'hm', usage: { input_tokens } });
const lastRequest = () => hango.model.requests.at(-1)!;
const compactions = () =>
  hango.model.requests.filter(({ lastUserText }) => lastUserText.includes('[hango: compaction]'));

test('past the threshold the loop goes on from a summary with only the open task, and the log keeps all', async () => {
  hango.model.queue(large('The fence is painted.'), 'Finished: painting. Open: a cake.', 'Baking.');
  const { session_id } = await hango.admin.run({ agent_id, input: 'paint the fence' });
  const run = await hango.admin.run({ session_id, input: 'bake a cake' });

  expect(run).toMatchObject({ text: 'Baking.', output: 'Baking.', iterations: 1 });
  expect(lastRequest().transcript).toMatch(
    /not to be done again[^]*Finished: painting[^]*current request[^]*bake a cake/,
  );
  expect(lastRequest().transcript).not.toContain('paint the fence');
  expect(await hango.sql(`select from usage_records where run_id = '${run.id}'`)).toHaveLength(2);
  const messages = await hango.admin.messages(session_id);
  expect(messages.map(({ text, summary }) => (summary ? 'summary' : text))).toEqual([
    'paint the fence',
    'The fence is painted.',
    'bake a cake',
    'summary',
    'Baking.',
  ]);

  await hango.restart();
  await hango.admin.run({ session_id });
  expect([compactions().length, lastRequest().transcript.includes('paint the fence')]).toEqual([1, false]);
  expect(hango.model.refusals).toEqual([]);
});

test('it does not compact again and again when a summary cannot help', async () => {
  hango.model.script(() => large('Still large.', 70_000));
  const { session_id } = await hango.admin.run({ agent_id });
  for (let turn = 0; turn < 3; turn++) await hango.admin.run({ session_id });
  expect(compactions()).toHaveLength(1);
});

test('a failed summary costs the run nothing', async () => {
  hango.model.queue(large('First.'), { text: 'Cut sh', stopReason: 'max_tokens' }, 'Second.');
  const { session_id } = await hango.admin.run({ agent_id });
  expect((await hango.admin.run({ session_id })).output).toBe('Second.');
  expect(lastRequest().transcript).toContain('First.');
});

test('the subscription is never compacted unasked', async () => {
  hango.model.queue(large('First.'));
  const { session_id } = await hango.admin.run({ agent_id: await hango.agent('claude_cli') });
  await hango.admin.run({ session_id });
  expect(compactions()).toEqual([]);
});

test('a summary that keeps failing is not tried on every turn', async () => {
  hango.model.script(({ lastUserText }) =>
    lastUserText.includes('compaction') ? { stopReason: 'refusal' } : large('A.'),
  );
  const { session_id } = await hango.admin.run({ agent_id });
  for (let turn = 0; turn < 3; turn++) await hango.admin.run({ session_id });
  expect(compactions()).toHaveLength(1);
});

test('a history that has outgrown the model is summarised from its end, and the run goes on', async () => {
  const { session_id } = await hango.admin.run({ agent_id, input: `oldest ${'x'.repeat(2000)}` });
  for (let turn = 0; turn < 3; turn++) await hango.admin.run({ session_id });
  const tooLong = { status: 400, error: { type: 'invalid_request_error', message: 'prompt is too long' } };
  hango.model.script(({ transcript }) => (transcript.includes('oldest') ? tooLong : 'Fits.'));
  const { output, events } = await hango.admin.run({ session_id });
  expect([output, events.flatMap(({ data }) => data.code ?? [])]).toEqual(['Fits.', ['compacting', 'history_cut']]);
});

test('a refused input that had failed for another reason first does not spoil the session', async () => {
  const refusal = (status: number) => ({ status, error: { type: 'invalid_request_error', message: 'No.' } });
  const { session_id } = await hango.admin.run({ agent_id });
  hango.model.queue(refusal(404));
  hango.model.script(({ transcript }) => (transcript.includes('poison') ? refusal(413) : 'Fine.'));
  await hango.admin.run({ session_id, input: 'poison' });
  await addNote(hango.app().services.db, session_id, 'A reminder', null);
  expect((await hango.admin.run({ session_id })).error.code).toBe('input_refused');
  expect((await hango.admin.run({ session_id })).output).toBe('Fine.');
  expect(lastRequest().transcript).toContain('A reminder');
});

test('an overflow in the middle of an answer takes back its text, and is mended by a summary', async () => {
  const { session_id } = await hango.admin.run({ agent_id, input: 'x '.repeat(1000) });
  hango.model.queue({ text: 'The dose is 50', streamError: 'exceed_context_size_error' }, 'A summary.', 'Take 5 mg.');
  expect(await hango.admin.run({ session_id })).toMatchObject({ text: 'Take 5 mg.', output: 'Take 5 mg.' });
});
