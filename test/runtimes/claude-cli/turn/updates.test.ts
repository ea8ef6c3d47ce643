import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { ANSWER_LAST } from '../../../../src/runtimes/system-prompt.ts';
import { textsOf } from '../../../support/scripted-model-prompt.ts';
import { startTelegramHango, type TelegramHango } from '../../../support/telegram.ts';

let hango: TelegramHango;
beforeAll(async () => {
  hango = await startTelegramHango({ cli: true });
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const RECIPE = 'Soak the rice. Steam it for an hour. Serve it warm.';
const search = { name: 'memory_search', input: { query: 'rice' } };
const runOn = async (model: string) => hango.admin.run({ agent_id: await hango.agent('claude_cli', { model }) });

test('text before a call is streamed, in the output and in the history, and reasoning is not', async () => {
  const calls = [{ ...search, update: RECIPE }, search, { ...search, update: 'Then this.' }];
  hango.model.queue({ thinking: 'Private reasoning.', text: 'Sure.', calls }, 'Enjoy.');
  const run = await runOn('sonnet');
  const said = `Sure.\n\n${RECIPE}\n\nThen this.`;
  expect(run).toMatchObject({ text: `${said}Enjoy.`, output: `${said}\n\nEnjoy.` });
  const messages = await hango.admin.messages(run.session_id);
  expect(messages[1].text).toBe(said);
  expect(JSON.stringify([run, messages])).not.toContain('Private reasoning');
  expect(textsOf(hango.model.requests[0].body.system).join()).toContain(ANSWER_LAST);
});

test('reasoning just before a call is not shown, on a model that writes no updates', async () => {
  hango.model.queue({ thinking: 'Private reasoning.', calls: [search] }, 'Done.');
  expect(await runOn('haiku')).toMatchObject({ text: 'Done.', output: 'Done.' });
  expect(JSON.stringify(hango.model.requests.at(-1)?.body.messages)).toContain('Private reasoning');
});

test('the owner reads longer text before a call in Telegram', async () => {
  const owner = await hango.joinAdmin();
  hango.model.queue({ text: RECIPE, calls: [search] }, 'Enjoy.');
  await owner.ask('How do I cook rice?', 'Enjoy.');
  expect(owner.texts().join('\n')).toContain(RECIPE);
  expect(hango.model.requests[0].toolNames).toContain('mcp__hango__memory_search');
});
