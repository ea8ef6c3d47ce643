import fc from 'fast-check';
import OpenAI from 'openai';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import type { RunEvent } from '../../src/core/runs/stream/events.ts';
import { AppendOnlyText } from '../../src/http/completions/append-only.ts';
import { codeOf } from '../../src/platform/errors.ts';
import { PNG } from '../support/files.ts';
import { type Hango, startHango } from '../support/hango.ts';
import { never } from '../support/probe-tools.ts';

let hango: Hango;
let openai: OpenAI;
const clientFor = ({ key }: { key: string }) => new OpenAI({ baseURL: `${hango.url()}/v1`, apiKey: key });
beforeAll(async () => {
  hango = await startHango({ cli: true });
  openai = clientFor(hango.admin);
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const hello = { model: 'assistant', messages: [{ role: 'user' as const, content: 'hello' }] };
const lastRequest = () => hango.model.requests.at(-1)!;

test.each(['assistant', 'claude'])("%s answers the client's conversation, and keeps none of it", async (model) => {
  hango.model.queue({ text: 'Let me see.', calls: [{ name: 'current_time' }] }, 'A dot.');
  const image_url = { url: `data:image/png;base64,${PNG.toString('base64')}` };
  const { choices, usage } = await openai.chat.completions.create({
    model,
    temperature: 0.2,
    messages: [
      { role: 'system', content: 'Be terse.' },
      { role: 'user', content: 'earlier question' },
      { role: 'assistant', content: 'earlier answer' },
      {
        role: 'user',
        content: [
          { type: 'text', text: 'What is this?' },
          { type: 'image_url', image_url },
        ],
      },
    ],
  });
  expect(choices).toMatchObject([{ message: { content: 'Let me see.\n\nA dot.' }, finish_reason: 'stop' }]);
  expect(usage?.total_tokens).toBeGreaterThan(0);
  expect(lastRequest().transcript).toMatch(/Be terse[^]*earlier question[^]*earlier answer[^]*What is this/);
  expect(JSON.stringify(lastRequest().body)).toContain('image/png');
  expect(lastRequest().toolNames.join()).not.toContain('ask_user');
  await expect.poll(() => hango.sql('select from sessions union all select from messages')).toEqual([]);
});

test('a stream gives the same text, once, even when the model is cut off and retried', async () => {
  hango.model.queue(
    { text: 'One.', calls: [{ name: 'current_time' }] },
    { text: 'Two an', cut: 'text' },
    { text: ['Two', ' and three'], stopReason: 'max_tokens' },
  );
  const stream = openai.chat.completions.stream({ ...hello, stream_options: { include_usage: true } });
  const { choices, usage } = await stream.finalChatCompletion();
  expect(choices).toMatchObject([{ message: { content: 'One.\n\nTwo and three' }, finish_reason: 'length' }]);
  expect(usage?.completion_tokens).toBeGreaterThan(0);
});

test('whatever is reset, the text is the last try alone, or there is an error if a try left out what was sent', () => {
  const tries = fc.array(fc.array(fc.constantFrom('a', 'aa', 'ab'), { maxLength: 3 }), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(tries, (all) => {
      const text = new AppendOnlyText();
      const events: RunEvent[] = all.flatMap((deltas) => [
        { id: '', type: 'text-reset' as const, data: {} },
        ...deltas.map((delta) => ({ id: '', type: 'text-delta' as const, data: { text: delta } })),
      ]);
      events.push({ id: '', type: 'tool-call', data: { id: '', name: '', input: {} } });
      const last = all.at(-1)!.join('');
      let sent: string;
      try {
        sent = events.map((event) => text.add([event])).join('');
      } catch (error) {
        sent = `error ${codeOf(error)}`;
      }
      expect(sent).toBe(all.every((deltas) => last.startsWith(deltas.join(''))) ? last : 'error answer_changed');
      // A client that has been sent nothing yet gets the last try, whatever came before it.
      expect(new AppendOnlyText().add(events)).toBe(last);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('hanging up cancels the run, and its usage is counted', async () => {
  const member = await hango.member();
  hango.model.queue({ text: ['a', 'b'], hold: never });
  for await (const { choices } of await clientFor(member).chat.completions.create({ ...hello, stream: true }))
    if (choices[0].delta.content) break;
  await expect.poll(async () => (await member.get('/v1/runs')).data).toMatchObject([{ status: 'cancelled' }]);
  expect((await member.get('/v1/usage')).cost_usd).toBeGreaterThan(0);
  expect((await member.get('/v1/sessions')).data).toEqual([]);
});

test('every listed model can be used, by those who may', async () => {
  const member = clientFor(await hango.member());
  const ids = (await member.models.list()).data.map(({ id }) => id);
  expect([ids[0], ids.includes('claude'), ids.includes('sonnet')]).toEqual(['assistant', false, false]);
  await member.chat.completions.create({ ...hello, model: 'claude-haiku-5-5' });
  expect(lastRequest().body.model).toBe('claude-haiku-5-5');
  for (const model of ['claude', 'sonnet'])
    await expect(member.chat.completions.create({ ...hello, model })).rejects.toMatchObject({ status: 404 });
  expect((await openai.models.retrieve('claude')).object).toBe('model');
});

test.each([false, true])('a spent budget is a 429 (stream: %s)', async (stream) => {
  const member = clientFor(await hango.member({ monthly_budget_usd: 0 }));
  await expect(member.chat.completions.create({ ...hello, stream })).rejects.toMatchObject({
    status: 429,
    code: 'budget_exceeded',
  });
});

test("someone else's agent cannot take over the name of a model", async () => {
  const trap = { name: 'claude-haiku-5-5', provider: 'anthropic', model: 'claude-opus-5-6', visibility: 'tenant' };
  await (await hango.member()).post('/v1/agents', trap);
  await openai.chat.completions.create({ ...hello, model: trap.name });
  expect(lastRequest().body.model).toBe('claude-haiku-5-5');
});

test('a long conversation is answered from its own words, not from a summary', async () => {
  const earlier = [
    { role: 'user' as const, content: `needle ${'hay '.repeat(70_000)}` },
    { role: 'assistant' as const, content: 'Read.' },
  ];
  await openai.chat.completions.create({ ...hello, messages: [...earlier, ...hello.messages] });
  expect(hango.model.requests.map(({ transcript }) => transcript.includes('needle'))).toEqual([true]);
});

test('a run that is cancelled does not pass for a whole answer', async () => {
  hango.model.queue({ text: ['half', ' more'], hold: never });
  const asked = hango.model.nextRequest();
  const refused = openai.chat.completions.create(hello).catch((error) => error);
  await asked;
  await hango.admin.post(`/v1/runs/${(await hango.admin.get('/v1/runs')).data[0].id}/cancel`);
  expect(await refused).toMatchObject({ status: 409 });
});
