import { afterAll, beforeAll, expect, test } from 'vitest';
import { wordsIn } from '../../../src/features/usage/words.ts';
import { type Browser, startBrowser } from '../../console/browser.ts';
import { runHango } from '../../support/server-process.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

let hango: TelegramHango;
let browser: Browser;
let member: Awaited<ReturnType<TelegramHango['member']>>;
let inChat: Awaited<ReturnType<TelegramHango['join']>>;
beforeAll(async () => {
  hango = await startTelegramHango({ env: { HANGO_MONTHLY_BUDGET_USD: '0.77' } });
  [browser, member, inChat] = await Promise.all([startBrowser(hango.url()), hango.member(), hango.join('Phone')]);
});
afterAll(async () => {
  await browser?.close();
  await hango.stop();
});

/** Any amount but nothing, which is what the members have spent. */
const AMOUNT = /0\.\d*[1-9]/;

async function adminSpends(usd: number): Promise<void> {
  hango.model.queue({ text: 'ok', usage: { input_tokens: Math.round(usd * 500_000), output_tokens: 0 } });
  await hango.admin.run({ agent_id: await hango.agent() });
}

async function inConsole(key: string): Promise<string> {
  const page = await browser.open();
  await page.goto(hango.url());
  await page.getByLabel('API key').fill(key);
  await page.keyboard.press('Enter');
  await page.getByRole('link', { name: 'Usage', exact: true }).press('Enter');
  return (await page.locator('.tile', { hasText: 'Household' }).textContent()) ?? '';
}

const inTerminal = async (key: string) =>
  (await runHango(['usage'], { HOME: hango.env.HOME, HANGO_URL: hango.url(), HANGO_KEY: key })).stdout;

test("another's spending changes nothing that a member sees, while the quota is far", async () => {
  const seen = async () => [await member.get('/v1/usage'), (await inChat.ask('/usage')).text];
  const before = await seen();
  await adminSpends(0.31);
  expect(await seen()).toEqual(before);
  expect(before[0].quota).toEqual({ state: 'ok', resets_on: expect.any(String) });
});

test('a member learns by every route that the quota is near, and no amount', async () => {
  await adminSpends(0.32);
  expect((await member.get('/v1/usage')).quota).toEqual({ state: 'near', resets_on: expect.any(String) });
  const asked = inChat.ask('/usage').then(({ text }) => text);
  for (const text of await Promise.all([asked, inTerminal(member.key), inConsole(member.key)])) {
    expect(text).toMatch(/nearly used up/i);
    expect(text).not.toMatch(AMOUNT);
  }
});

test('an admin keeps the figures', async () => {
  expect((await hango.admin.get('/v1/usage')).quota).toMatchObject({ state: 'near', spent_usd: 0.63, limit_usd: 0.77 });
  const asked = (await hango.join('Keeper', { role: 'admin' })).ask('/usage').then(({ text }) => text);
  for (const text of await Promise.all([asked, inTerminal(hango.admin.key)])) expect(text).toMatch(/\$0\.63.*\$0\.77/);
});

test('a refusal says that the quota is used up, and not how large it is', async () => {
  await adminSpends(0.2);
  const { error } = await member.run({ agent_id: (await member.get('/v1/me')).default_agent_id });
  expect(error).toEqual({ code: 'quota_exceeded', message: expect.not.stringMatching(AMOUNT) });
  expect((await member.get('/v1/usage')).quota.state).toBe('used_up');
  expect((await inChat.ask('/usage')).text).toContain(wordsIn('en').householdUsedUp);
});
