import { expect, onTestFinished, test } from 'vitest';
import { startTelegramHango } from '../support/telegram.ts';

test('longer text that the default model writes before a question reaches Telegram ahead of it', async () => {
  const hango = await startTelegramHango();
  onTestFinished(() => hango.stop());
  const person = await hango.join();
  const text = 'Soak the rice. Steam it for an hour. Serve it warm.';
  hango.model.queue({ thinking: 'Private.', text, calls: [{ name: 'ask_user', input: { question: 'Save it?' } }] });
  await person.ask('A recipe, please');
  await expect
    .poll(() =>
      person
        .messages()
        .map((message) => message.text)
        .slice(-2),
    )
    .toEqual([text, expect.stringContaining('Save it?')]);
});
