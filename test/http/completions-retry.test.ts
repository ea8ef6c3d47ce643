import OpenAI from 'openai';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { createStage } from '../resilience/stage.ts';
import { ADMIN_KEY, type Hango, startHango } from '../support/hango.ts';
import { never } from '../support/probe-tools.ts';
import type { Reply } from '../support/scripted-model.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true });
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const messages = [{ role: 'user' as const, content: 'How much?' }];
const CUT: Reply = { text: 'The dose is 50', cut: 'text' };
const clientAt = (url: string) => new OpenAI({ baseURL: `${url}/v1`, apiKey: ADMIN_KEY });

/** The text that the SDK gave, and the error that it raised. `meanwhile` runs after the first text. */
async function stream(url: string, model = 'assistant', meanwhile?: () => unknown) {
  let [text, finish] = ['', ''];
  try {
    for await (const { choices } of await clientAt(url).chat.completions.create({ model, messages, stream: true })) {
      if (!text && choices[0].delta.content) await meanwhile?.();
      text += choices[0].delta.content ?? '';
      finish = choices[0].finish_reason ?? '';
    }
    return { text, finish };
  } catch (error) {
    return { text, error };
  }
}

const CHANGED = { text: 'The dose is 50', error: expect.objectContaining({ code: 'answer_changed' }) };

test('a retry in other words is an error, and cancels the run', async () => {
  hango.model.queue(CUT, { text: ['Take ', '5 mg.'], hold: never });
  expect(await stream(hango.url())).toEqual(CHANGED);
  await expect.poll(() => hango.sql('select status from runs')).toEqual([{ status: 'cancelled' }]);
});

test("the CLI's own retry in other words is an error", async () => {
  let received;
  const hold = new Promise((resolve) => (received = resolve));
  hango.model.queue({ text: 'The dose is 50', streamError: 'overloaded_error', hold }, 'Take 5 mg.');
  expect(await stream(hango.url(), 'claude', received)).toEqual(CHANGED);
});

test.each<[string, Reply]>([
  ['stops short of what was sent', 'The dose is 5'],
  ['turns to a tool', { calls: [{ name: 'current_time' }] }],
])('a retry that %s is an error', async (_, second) => {
  hango.model.queue(CUT, second);
  expect(await stream(hango.url())).toEqual(CHANGED);
  await expect.poll(() => hango.sql('select from runs where finished_at is null')).toEqual([]);
});

test('without streaming, a retry in other words is the answer', async () => {
  hango.model.queue(CUT, 'Take 5 mg.');
  const { choices } = await clientAt(hango.url()).chat.completions.create({ model: 'assistant', messages });
  expect(choices[0].message.content).toBe('Take 5 mg.');
});

test('a refusal in mid-answer ends the stream as filtered', async () => {
  hango.model.queue({ text: 'The dose is 50', stopReason: 'refusal' });
  expect(await stream(hango.url())).toEqual({ text: 'The dose is 50', finish: 'content_filter' });
});

test('other words after a crash are an error too', async ({ onTestFinished }) => {
  const stage = await createStage(onTestFinished, { cli: true });
  const worker = await stage.spawn();
  const front = await stage.node({ HANGO_CLAUDE_CLI_SERVE: 'false' });
  stage.model.queue({ text: ['The dose is 50', '0 mg.'], hold: never }, 'Take 5 mg.');
  const crash = async () => {
    await worker.kill();
    await stage.node();
  };
  expect(await stream(front.app.url, 'claude', crash)).toEqual(CHANGED);
}, 60_000);

test('half an answer does not pass for a whole one when the server stops', async () => {
  hango.model.queue({ text: ['The dose is 50', '0 mg.'], hold: never });
  expect(await stream(hango.url(), 'assistant', () => hango.restart())).toEqual({
    text: 'The dose is 50',
    error: expect.any(Error),
  });
});
