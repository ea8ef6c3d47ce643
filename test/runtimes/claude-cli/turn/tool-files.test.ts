import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { z } from 'zod';
import type { Upload } from '../../../../src/core/files/file.ts';
import { defineTool } from '../../../../src/core/tools/tool.ts';
import { PNG } from '../../../support/files.ts';
import { type Hango, startHango } from '../../../support/hango.ts';
import { pdfOf } from '../../../support/sample-files.ts';
import { type Part, partsOf } from '../../../support/scripted-model-prompt.ts';
import { occurrences } from '../observe.ts';

const textFile = (name: string, text: string): Upload => ({ name, bytes: Buffer.from(text) });
const EACH_KIND = [
  { name: 'a.png', bytes: PNG },
  textFile('b.txt', 'mark-text'),
  { name: 'c.pdf', bytes: pdfOf(['mark-page']) },
];
let files: Upload[];
const fetchFiles = defineTool({
  name: 'fetch_files',
  description: 'Returns files.',
  input: z.object({}),
  effect: 'none',
  run: async () => ({ text: 'mark-result', files }),
});
let hango: Hango;
let agent_id: string;

beforeAll(async () => {
  hango = await startHango({ cli: true, tools: [fetchFiles, { ...fetchFiles, name: 'guarded', needsApproval: true }] });
  agent_id = await hango.agent('claude_cli', { tools: ['fetch_files', 'guarded'] });
});
afterAll(() => hango.stop());
beforeEach(() => {
  hango.model.reset();
  files = EACH_KIND;
});

/** The last request's user messages, with a mark in place of each picture and document. */
function shownToModel(): string {
  const show = (content: string | Part[] | undefined): string[] =>
    partsOf(content).flatMap((part) =>
      part.source ? `<${part.type} ${part.source.media_type}>` : (part.text ?? show(part.content)),
    );
  const { messages } = hango.model.requests.at(-1)!.body;
  return messages.flatMap(({ role, content }) => (role === 'user' ? show(content) : [])).join('\n');
}

const call = (name: string) => {
  hango.model.queue({ calls: [{ name, input: {} }] });
  return hango.admin.run({ agent_id });
};

const IN_TRANSCRIPT =
  /mark-result"}\n.*"a.png".*<image image\/png>.*"b.txt".*mark-text.*"c.pdf".*<document application\/pdf>/s;

test('the bridge shows the model a picture, a text file and the pages of a PDF', async () => {
  expect((await call('fetch_files')).status).toBe('succeeded');
  expect(shownToModel()).toMatch(/mark-result\n.*"a.png".*<image image\/png>.*"b.txt".*mark-text.*"c.pdf".*mark-page/s);
});

test('long text files arrive whole, up to what Claude Code accepts in one result', async () => {
  files = [textFile('a.txt', '='.repeat(240_000)), textFile('b.txt', '~'.repeat(245_000))];
  await call('fetch_files');
  const shown = shownToModel();
  expect(occurrences(shown, '==')).toBe(120_000);
  expect(shown).toContain('~\n[The rest of this file is too long');
});

test('a rebuilt session has every file after its result', async () => {
  const { session_id } = await call('fetch_files');
  await hango.admin.run({ session_id });
  await hango.admin.post(`/v1/sessions/${session_id}/rewind`);
  expect((await hango.admin.run({ session_id })).status).toBe('succeeded');
  expect(shownToModel()).toMatch(IN_TRANSCRIPT);
});

test('a run that is resumed after an approval has the files of the approved call', async () => {
  hango.model.queue({ calls: [{ name: 'guarded', input: {} }] });
  const run = await hango.admin.start({ agent_id });
  await run.until('question');
  await hango.admin.post(`/v1/runs/${run.id}/answer`, { answer: 'yes' });
  expect((await run.finish()).status).toBe('succeeded');
  expect(shownToModel()).toMatch(IN_TRANSCRIPT);
});
