import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../support/client.ts';
import { ADMIN_KEY, type Hango, startHango } from '../support/hango.ts';
import { runHango } from '../support/server-process.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango();
});
afterAll(() => hango.stop());

const run = (line: string, key = ADMIN_KEY) =>
  runHango(line.split(' '), { HOME: hango.env.HOME, HANGO_URL: hango.url(), HANGO_KEY: key });
async function json(line: string, key?: string) {
  const { stdout, stderr, code } = await run(`${line} --json`, key);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

test.concurrent('people are added, edited, invited and removed by name', async () => {
  const { id, monthly_budget_usd } = await json('users add Mémber --budget 0 --language vi');
  expect(monthly_budget_usd).toBe(0);
  expect(await json('users edit member --budget none')).toMatchObject({ id, monthly_budget_usd: null, language: 'vi' });
  expect((await run(`invites create ${id}`)).stdout).toMatch(/\/start \S+\n$/);
  expect(await run('users remove member')).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  expect((await run('users list')).stdout).toMatch(new RegExp(`Mémber +member +- +vi +- +${id}`));
  expect(await json('users remove member --yes')).toEqual({ id, deleted: true });
  expect((await hango.admin.request('GET', `/v1/users/${id}`)).status).toBe(404);
});

test.concurrent('a member creates, lists and revokes their own keys', async () => {
  const { key } = await hango.member({ name: 'Other' });
  const laptop = createClient(hango.url, (await run('keys create --name laptop', key)).stdout.trim());
  expect(await json('keys list', laptop.key)).toMatchObject([{ name: '' }, { name: 'laptop' }]);
  await json('keys revoke laptop -y', key);
  expect((await laptop.request('GET', '/v1/me')).status).toBe(401);
});

test.concurrent('agents are created, edited and deleted, and their use is reported', async () => {
  const { id, tools } = await json('agents create Cook --provider anthropic --model claude-sonnet-5-6 --tools none');
  expect(tools).toEqual([]);
  expect(await json('agents edit cook --tools default --prompt Cook.')).toMatchObject({
    tools: null,
    system_prompt: 'Cook.',
  });
  const { usage } = await hango.admin.run({ agent_id: id });
  expect((await run('usage')).stdout).toMatch(new RegExp(`anthropic +1 +\\d+ +${usage.output_tokens} +\\$`));
  await json('agents delete cook --yes');
  expect(await json('agents list')).toEqual([expect.objectContaining({ visibility: 'tenant' })]);
});
