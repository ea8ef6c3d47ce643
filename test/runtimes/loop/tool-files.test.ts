import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../../src/core/tools/tool.ts';
import { PDF, PNG } from '../../support/files.ts';
import { type Hango, MODELS, startHango } from '../../support/hango.ts';
import { LOCKED_PDF } from '../../support/sample-files.ts';
import type { ModelRequest, Script } from '../../support/scripted-model.ts';
import { mediaIn, partsOf } from '../../support/scripted-model-prompt.ts';
import { invalidRequest } from '../../support/scripted-model-refusals.ts';
import { PIXEL } from '../../support/telegram-api.ts';

const FILES = {
  'dot.png': PNG,
  'odd.png': PIXEL,
  'bill.pdf': PDF,
  'list.txt': Buffer.from('eggs and marzipan'),
  'book.txt': Buffer.alloc(400_000, 'a'),
  'locked.pdf': LOCKED_PDF,
};

const fetchFiles = defineTool({
  name: 'fetch_files',
  description: 'Returns files.',
  input: z.object({ names: z.array(z.string()), fails: z.boolean().default(false) }),
  effect: 'none',
  run: async ({ names, fails }) => ({
    text: 'Here.',
    isError: fails,
    files: names.map((name) => ({ name, bytes: FILES[name] })),
  }),
});
const fetching = (...names: string[]) => ({ name: 'fetch_files', input: { names } });

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ openai: true, tools: [fetchFiles], env: { HANGO_MODEL_PRICES: 'gpt-6-astra=2/10' } });
});
afterAll(() => hango.stop());

const lastRequest = () => hango.model.requests.at(-1)!;
const typesIn = (request: ModelRequest) => mediaIn(request).map(({ type }) => type);
/** The messages as they were sent, without cache breakpoints, which are no part of the cached prefix. */
const sent = ({ chat, responses, body }: ModelRequest) =>
  JSON.stringify(chat?.messages ?? responses?.input ?? body.messages, (key, value) =>
    key === 'cache_control' ? undefined : value,
  );

describe.each([
  { api: 'Messages', provider: 'anthropic', model: MODELS.anthropic },
  { api: 'Chat Completions', provider: 'openai', model: MODELS.openai },
  { api: 'Responses', provider: 'openai', model: 'gpt-6-astra' },
] as const)('files that a tool returns, on $api', ({ api, provider, model }) => {
  let agent_id: string;
  beforeAll(async () => {
    agent_id = await hango.agent(provider, { model });
    // The refusal of this first call is how hango learns that a model needs Responses.
    hango.model.reset();
    await hango.admin.run({ agent_id });
  });
  beforeEach(() => hango.model.reset());

  test('are shown with their results, and later requests start with the same bytes', async () => {
    hango.model.queue({ calls: [fetching('dot.png', 'list.txt'), fetching(), fetching('bill.pdf')] });
    const { session_id } = await hango.admin.run({ agent_id });
    const first = lastRequest();
    expect(typesIn(first)).toEqual(['image/png', 'application/pdf']);
    expect(sent(first)).toContain(PNG.toString('base64'));
    expect(first.toolResults[0].text).toMatch(/^Here\..*"list\.txt".*\neggs/s);
    expect(partsOf(first.body.messages.at(-1)?.content).map(({ type }) => type)).toEqual([
      ...Array(3).fill('tool_result'),
      ...(api === 'Chat Completions' ? ['text', 'image', 'text', 'document'] : []),
    ]);

    await hango.admin.run({ session_id });
    expect(sent(lastRequest()).startsWith(sent(first).slice(0, -1))).toBe(true);
    expect(hango.model.refusals).toEqual([]);
  });

  test('are shown with an error too', async () => {
    hango.model.queue({ calls: [{ name: 'fetch_files', input: { names: ['dot.png'], fails: true } }] });
    await hango.admin.run({ agent_id });
    expect([lastRequest().toolResults[0].text, typesIn(lastRequest())]).toEqual([
      expect.stringMatching(/^Error: Here/),
      ['image/png'],
    ]);
    expect(hango.model.refusals).toEqual([]);
  });

  test('are left out when the server refuses one, those of earlier runs first', async () => {
    const refuseOr = (reply: Script) => (request: ModelRequest) =>
      mediaIn(request).some(({ bytes }) => !bytes.equals(PNG))
        ? invalidRequest('Could not process image')
        : reply(request);
    hango.model.script(refuseOr(() => 'Done.'));
    hango.model.queue({ thinking: 'hm', calls: [fetching('odd.png')] });
    const { session_id, output } = await hango.admin.run({ agent_id });
    expect(output).toBe('Done.');
    expect(lastRequest().toolResults[0].text).toContain('[file not shown: "odd.png"]');

    hango.model.script(
      refuseOr(({ toolResults }) => (toolResults.length ? 'Seen.' : { calls: [fetching('dot.png')] })),
    );
    expect((await hango.admin.run({ session_id })).output).toBe('Seen.');
    expect(typesIn(lastRequest())).toEqual(['image/png']);
  });

  test('are not quoted to the admins', async () => {
    hango.model.queue({ calls: [fetching('list.txt')] }, invalidRequest('Unknown parameter: marzipan'));
    const { error } = await hango.admin.run({ agent_id });
    expect(error.provider_said).toBe('Unknown parameter: […]');
  });
});

test('a model that cannot see gets a note in place of the picture', async () => {
  hango.model.reset();
  hango.model.script((request) =>
    typesIn(request).length > 0 ? invalidRequest('This model does not support image input.') : 'Done.',
  );
  hango.model.queue({ calls: [fetching('dot.png')] });
  expect((await hango.admin.run({ agent_id: await hango.agent('openai') })).output).toBe('Done.');
  expect(lastRequest().toolResults[0].text).toContain('cannot see it: "dot.png"');
  expect(lastRequest().chat?.messages.at(-1)?.role).toBe('tool');
});

test('a long file opens with its start, and one that is refused costs only itself', async () => {
  hango.model.reset();
  hango.model.queue({ calls: [fetching('locked.pdf', 'book.txt')] });
  await hango.admin.run({ agent_id: await hango.agent() });
  const [{ text }] = lastRequest().toolResults;
  expect(text).toMatch(/locked\.pdf.*password.*"book\.txt".*only its start/s);
  expect(text.length).toBeLessThan(13_000);
});

test('a PDF that Anthropic refuses is given as its pages', async () => {
  hango.model.reset();
  hango.model.script((request) =>
    typesIn(request).includes('application/pdf') ? invalidRequest('The PDF was not valid.') : 'Done.',
  );
  hango.model.queue({ thinking: 'hm', calls: [fetching('bill.pdf')] });
  expect((await hango.admin.run({ agent_id: await hango.agent() })).output).toBe('Done.');
  expect([lastRequest().toolResults[0].text, hango.model.refusals]).toEqual([expect.stringContaining('[page 1]'), []]);
});
