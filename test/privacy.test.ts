import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createTenant } from '../src/accounts/tenants.ts';
import { createAgent } from '../src/agents/agents.ts';
import { SEED_AGENTS } from '../src/agents/seeds.ts';
import { BUILTIN_TOOLS } from '../src/tools/builtin/index.ts';
import { type Client, createClient } from './support/client.ts';
import { probeTools } from './support/probe-tools.ts';
import { startTelegramHango, type TelegramHango } from './support/telegram.ts';

// The owner keeps one of everything, each holding SECRET. Everyone else then tries every route and tool on it.
const SECRET = 'marzipan';
const { probe, tools } = probeTools();
let hango: TelegramHango;
let sharedAgent: string;
/** By the collection in whose paths the id stands. */
let ids: Record<string, string>;
let stateBefore: string;

const state = async () =>
  JSON.stringify(
    await hango.sql(`select
      (select json_agg(t order by id) from runs t where created_by = '${hango.ownerId}') as runs,
      (select json_agg(t order by id) from sessions t where space_id = '${hango.ownerId}') as sessions,
      (select json_agg(t order by id) from memories t where space_id = '${hango.ownerId}') as memories,
      (select json_agg(t order by id) from reminders t where space_id = '${hango.ownerId}') as reminders,
      (select json_agg(t order by id) from agents t where provider = 'claude_cli') as agents,
      (select count(*) from api_keys where user_id = '${hango.ownerId}') as keys,
      (select count(*) from invites where user_id = '${hango.ownerId}') as invites,
      (select count(*) from runs where lane = 'claude_cli') as subscription_runs`),
  );

beforeAll(async () => {
  hango = await startTelegramHango({ cli: true, tools });
  const { admin, model } = hango;
  sharedAgent = await hango.agent('anthropic', { visibility: 'tenant' });
  const agent_id = await hango.agent('claude_cli', { name: SECRET, system_prompt: SECRET });
  probe.act = async () => `${SECRET} `.repeat(3000);
  model.queue(
    { text: SECRET, calls: [{ name: 'look' }] },
    { calls: [{ name: 'ask_user', input: { question: SECRET } }] },
  );
  const run = await admin.start({ agent_id, input: SECRET, attachments: [{ data: btoa(SECRET) }] });
  await run.until('question');
  const [{ result_id }] = await hango.sql('select result_id from result_pages');
  ids = {
    users: hango.ownerId,
    keys: (await admin.get(`/v1/users/${hango.ownerId}/keys`)).data[0].id,
    agents: agent_id,
    sessions: run.sessionId,
    runs: run.id,
    memories: (await admin.post('/v1/memories', { text: `the cake is ${SECRET}` })).id,
    reminders: (await admin.post('/v1/reminders', { text: SECRET, in_minutes: 600 })).id,
    results: result_id,
  };
  stateBefore = await state();
});
afterAll(() => hango.stop());

/** Every route of the OpenAPI document, with the owner's ids in its path, query and body. */
async function tryEveryRoute(client: Client, mayManagePeople: boolean) {
  const { paths } = await (await fetch(`${hango.url()}/openapi.json`)).json();
  const fields = {
    input: 'hi',
    answer: 'yes',
    text: 'x',
    in_minutes: 5,
    name: 'x',
    model: ids.agents,
    messages: [{ role: 'user', content: 'hi' }],
  };
  const answers: { route: string; status: number; body: unknown }[] = [];
  for (const [template, methods] of Object.entries<object>(paths)) {
    const path = template.replace(/(\w+)\/\{\w+\}/g, (_, collection) => `${collection}/${ids[collection]}`);
    for (const [method, { requestBody }] of Object.entries(methods)) {
      // What an admin may do to a person, short of reading: rename, remove, revoke a key.
      if (mayManagePeople && template.startsWith('/v1/users') && ['patch', 'delete'].includes(method)) continue;
      const schema = requestBody?.content['application/json'].schema;
      const known = Object.keys((schema?.anyOf?.[0] ?? schema)?.properties ?? {});
      for (const target of [{ agent_id: ids.agents }, { session_id: ids.sessions }]) {
        const body =
          schema &&
          Object.fromEntries(Object.entries({ ...fields, ...target }).filter(([name]) => known.includes(name)));
        const query = `?session_id=${ids.sessions}&query=cake`;
        answers.push({
          route: `${method} ${template}`,
          ...(await client.request(method.toUpperCase(), path + query, body)),
        });
      }
    }
  }
  return answers;
}

/** One message that calls every built-in tool on the owner's things. */
function queueEveryTool() {
  const inputs: Record<string, object> = {
    current_time: {},
    read_result: { id: ids.results },
    memory_save: { text: 'mine' },
    memory_search: { query: 'cake' },
    memory_forget: { id: ids.memories },
    reminder_create: { text: 'mine', in_minutes: 600, wake_up: true, session_id: ids.sessions },
    reminder_list: {},
    reminder_cancel: { id: ids.reminders },
    list_peers: {},
    message_peer: { to: ids.sessions, text: 'hi' },
    task: { prompt: 'the cake?', agent_id: ids.agents },
  };
  // These three take no id and read nothing that hango stores.
  const untried = BUILTIN_TOOLS.map(({ name }) => name).filter(
    (name) => !(name in inputs) && !/^(ask_user|web_)/.test(name),
  );
  expect(untried).toEqual([]);
  hango.model.reset();
  hango.model.queue({ calls: Object.entries(inputs).map(([name, input]) => ({ name, input })) }, 'report', 'finished');
  return Object.keys(inputs);
}

async function expectNothingReached(toolNames: string[]) {
  const { toolResults } = hango.model.requests.at(-1)!;
  expect(toolNames.filter((_, index) => toolResults[index].isError)).toEqual([
    'read_result',
    'memory_forget',
    'reminder_cancel',
    'message_peer',
  ]);
  expect(JSON.stringify(hango.model.requests.map(({ body }) => body))).not.toContain(SECRET);
  expect(await state()).toBe(stateBefore);
}

async function otherTenant() {
  const { db } = hango.app().services;
  const { admin, key } = await createTenant(db, 'Next door', {});
  return {
    client: createClient(hango.url, key),
    agent_id: (await createAgent(db, null, admin, SEED_AGENTS.default)).id,
  };
}

describe.each([
  ['a member', async () => ({ client: await hango.member(), agent_id: sharedAgent })],
  ['an admin', async () => ({ client: await hango.member({ role: 'admin' }), agent_id: sharedAgent })],
  ['another tenant', otherTenant],
])('%s', (who, create) => {
  test("reaches nothing of the owner's by any route", async () => {
    const answers = await tryEveryRoute((await create()).client, who === 'an admin');
    const byId = answers.filter(({ route }) => route.includes('{id}') && !route.includes('/users/'));
    expect(byId.length).toBeGreaterThan(30);
    expect(byId.filter(({ status }) => status !== 404)).toEqual([]);
    expect(answers.filter(({ status, body }) => status >= 500 || JSON.stringify(body ?? '').includes(SECRET))).toEqual(
      [],
    );
    expect(await state()).toBe(stateBefore);
  });

  test("reaches nothing of the owner's by any tool", async () => {
    const { client, agent_id } = await create();
    const toolNames = queueEveryTool();
    expect((await client.run({ agent_id, input: 'the cake?' })).output).toBe('finished');
    await expectNothingReached(toolNames);
  });
});

test('a group reaches nothing private, even when the owner speaks in it', async () => {
  const owner = (await hango.joinAdmin()).in(hango.telegram.group());
  const toolNames = queueEveryTool();
  await owner.ask(`@${hango.telegram.bot.username} the cake?`, 'finished');
  await hango.sql(`delete from runs where space_id <> created_by`);
  await expectNothingReached(toolNames);
  for (const command of ['/memory', '/reminders']) expect((await owner.ask(command)).text).not.toContain(SECRET);
});
