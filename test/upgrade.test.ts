// Each dump in testdata/releases/ was made by that release's own program, with scripts/record-release.ts. The JSON
// file beside it has the ids and keys. These tests use only public interfaces, so they hold through any migration.

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { inspectDatabase } from '../src/platform/db/connection.ts';
import { findClients } from '../src/platform/postgres/binaries.ts';
import { download, namesIn } from './features/files/rig.ts';
import { type Client, createClient } from './support/client.ts';
import { PDF, PNG } from './support/files.ts';
import { type Hango, startHango } from './support/hango.ts';
import { createDatabase, query, scratchDir } from './support/postgres.ts';
import { runHango } from './support/server-process.ts';
import { BOT, type Group, type Person, startTelegramApi, type TelegramApi } from './support/telegram-api.ts';

const RELEASES = fileURLToPath(new URL('../testdata/releases/', import.meta.url));
const VERSIONS = readdirSync(RELEASES).flatMap((name) => name.match(/.*(?=\.dump$)/) ?? []);

/** Leaves the database as the release left it, except that its questions have not expired since. */
async function loadInPlace(dump: string, url: string): Promise<void> {
  const [programs] = findClients(process.env, (await inspectDatabase(url)).major);
  execFileSync(join(programs, 'pg_restore'), ['--no-owner', '--single-transaction', '--dbname', url, dump], {
    env: {},
  });
  // As a replica, the session fires no trigger, which would send each question again.
  await query(
    url,
    `set session_replication_role = replica;
    update runs set question = jsonb_set(question, '{expires_at}', '"2999-01-01T00:00:00.000Z"') where status = 'waiting'`,
  );
}

async function loadByRestore(dump: string, url: string): Promise<void> {
  const home = scratchDir();
  const env = { PATH: process.env.PATH, HOME: home, HANGO_DATA_DIR: home, DATABASE_URL: url };
  const { code, stderr } = await runHango(['restore', dump], env);
  if (code !== 0) throw new Error(stderr);
}

/** Starts today's hango on a release's data for the tests of one suite. */
function openRelease(version: string, load: typeof loadInPlace) {
  const facts = JSON.parse(readFileSync(join(RELEASES, `${version}.json`), 'utf8'));
  const home = { facts } as { facts: typeof facts; hango: Hango; admin: Client; member: Client } & Chats;
  let telegram: TelegramApi;
  beforeAll(async () => {
    const url = await createDatabase();
    await load(join(RELEASES, `${version}.dump`), url);
    telegram = await startTelegramApi();
    Object.assign(home, reopenChats(telegram, facts.telegram));
    const env = { ...telegram.env, DATABASE_URL: url, HANGO_CLAUDE_CLI_OWNER_USER_ID: facts.ownerId };
    home.hango = await startHango({ cli: true, openai: true, env });
    home.admin = createClient(home.hango.url, facts.keys.admin);
    home.member = createClient(home.hango.url, facts.keys.member);
  });
  afterAll(async () => {
    await home.hango.stop().finally(() => telegram.close());
    const refusals = [...home.hango.model.refusals, ...telegram.refusals];
    if (refusals.length > 0) throw new Error(`The stand-ins refused:\n${refusals.join('\n')}`);
  });
  return home;
}

type Home = ReturnType<typeof openRelease>;
type Chats = { parent: Person; teen: Person; guest: Person; group: Group };

/** The stand-in numbers chats and updates from one counter. It has to pass the recorded updates, or new ones look like repeats. */
function reopenChats(telegram: TelegramApi, ids: Record<keyof Chats | 'lastId', number>): Chats {
  let group = telegram.group();
  while (group.id > ids.group) group = telegram.group();
  while (telegram.person().id < ids.lastId);
  return {
    parent: telegram.person('Parent', { id: ids.parent }),
    teen: telegram.person('Teen', { id: ids.teen }),
    guest: telegram.person('Guest', { id: ids.guest }),
    group,
  };
}

/** The latest request to the model that has `text` in its messages. */
function requestWith({ hango }: Home, text: string) {
  const request = hango.model.requests.findLast(({ transcript }) => transcript.includes(text));
  if (!request) throw new Error(`The model was never sent "${text}".`);
  return { transcript: request.transcript, json: JSON.stringify(request.body) };
}

let turns = 0;

/** Runs one more turn, and returns what the model was sent. */
async function nextPrompt(home: Home, client: Client, target: object) {
  const input = `Turn ${++turns} after the upgrade.`;
  expect(await client.run({ ...target, input })).toMatchObject({ status: 'succeeded' });
  return requestWith(home, input);
}

const listed = async (client: Client, path: string, field = 'text') =>
  (await client.get(path)).data.map((item) => item[field]);
const ending = async (client: Client, runId: string) => (await client.follow(runId)).finish();

/** What holds however the data was opened. */
function testSettledData(home: Home): void {
  const { agents, keys, sessions, usage } = home.facts;

  test('people keep their settings, and their keys work unless revoked', async () => {
    expect(await listed(home.admin, '/v1/users', 'name')).toEqual(
      expect.arrayContaining(['Admin', 'Member', 'Parent', 'Teen', 'Guest']),
    );
    expect(await home.member.get('/v1/me')).toMatchObject({
      role: 'member',
      timezone: 'Asia/Ho_Chi_Minh',
      language: 'vi',
      monthly_budget_usd: 25,
    });
    expect((await createClient(home.hango.url, keys.revoked).request('GET', '/v1/me')).status).toBe(401);
  });

  test('agents keep their instructions and visibility', async () => {
    const promptOf = async (agent_id: string) => (await nextPrompt(home, home.member, { agent_id })).json;
    expect(await promptOf(agents.shared)).toContain('You plan meals.');
    expect(await promptOf(agents.private)).toContain('You keep a diary.');
    expect(await promptOf(agents.edited)).toContain('You teach geometry.');
    expect((await home.admin.request('GET', `/v1/agents/${agents.private}`)).status).toBe(404);
  });

  test('attachments are files, with their names and bytes, and are found by their text', async () => {
    const { data } = await home.member.get('/v1/files');
    expect(data.map(({ media_type }) => media_type).sort()).toEqual(['application/pdf', 'image/png', 'text/plain']);
    const picture = data.find(({ name }) => name.endsWith('.png'));
    expect(Buffer.from(await (await download(home.hango, home.member, picture.id)).arrayBuffer())).toEqual(PNG);
    await expect.poll(() => namesIn(home.member, 'three')).toEqual(data.map(({ name }) => name));
    expect([await namesIn(home.member, 'rau muong'), await namesIn(home.admin)]).toEqual([['list.txt'], []]);
  });

  test('a session and its fork reach the model with their own turns and the attachments', async () => {
    const source = await nextPrompt(home, home.member, { session_id: sessions.source });
    expect((await home.admin.request('GET', `/v1/sessions/${sessions.source}`)).status).toBe(404);
    await home.member.delete(`/v1/sessions/${sessions.source}`);
    const fork = await nextPrompt(home, home.member, { session_id: sessions.fork });
    expect(source.transcript.match(/Said in the \w+/g)).toEqual(['Said in the source']);
    expect(fork.transcript.match(/Said in the \w+/g)).toEqual(['Said in the fork']);
    for (const part of ['Here are three files.', 'rau muống', PNG.toString('base64'), PDF.toString('base64')])
      for (const { json } of [source, fork]) expect(json).toContain(part);
  });

  test('a compacted session goes on from its summary, and still lists what came before', async () => {
    const { transcript } = await nextPrompt(home, home.member, { session_id: sessions.compacted });
    expect(transcript).toContain('The summary of a long talk.');
    expect((await home.member.messages(sessions.compacted))[0].text).toBe('Said before the summary.');
  });

  test.each(['loop', 'compatible', 'subscription'])('a %s session with a tool call goes on', async (name) => {
    const client = name === 'subscription' ? home.admin : home.member;
    const { json } = await nextPrompt(home, client, { session_id: sessions[name] });
    for (const part of ['The time, by', 'Pacific/Auckland', 'It is late there.']) expect(json).toContain(part);
  });

  test('memories are found by those who may see them', async () => {
    expect(await listed(home.member, '/v1/memories?query=da+nang')).toEqual(['My locker is in Đà Nẵng.']);
    expect(await listed(home.admin, '/v1/memories?query=da+nang')).toEqual([]);
    expect(await listed(home.admin, '/v1/memories?query=bins')).toEqual(['The bins go out on Thursday.']);
  });

  test('usage is kept', async () => {
    const { data } = await home.admin.get(`/v1/usage?month=${usage.month}`);
    expect(usage.days.length).toBeGreaterThan(0);
    // In the month of the recording, the runs of these tests add to it.
    for (const { day, user_id, provider, cost_usd } of usage.days) {
      const kept = data.find((row) => row.day === day && row.user_id === user_id && row.provider === provider);
      expect(kept?.cost_usd).toBeGreaterThanOrEqual(cost_usd);
    }
  });

  test('due reminders fire, and the daily and the distant one stay', async () => {
    await home.parent.sees('Call the dentist');
    await expect.poll(() => listed(home.member, '/v1/notifications')).toContainEqual(expect.stringContaining('plants'));
    await expect
      .poll(async () => (await listed(home.member, '/v1/reminders')).sort())
      .toEqual(['Open the time capsule', 'Water the plants']);
  });

  test('a private Telegram chat and a group go on, each with its own history', async () => {
    await home.parent.ask('What was in the photo?', /^ok$/);
    const privately = requestWith(home, 'What was in the photo?').json;
    for (const part of ['A photo from Telegram.', PNG.toString('base64')]) expect(privately).toContain(part);
    await home.parent.in(home.group).ask(`@${BOT.username} when is the picnic?`, /^ok$/);
    const inGroup = requestWith(home, 'when is the picnic?').transcript;
    expect(inGroup).toContain('the picnic is on Saturday.');
    expect(inGroup).not.toContain('A photo from Telegram.');
  });

  test("a peer's unsent message arrives, and the model is told of it", async () => {
    await home.teen.sees('Dinner is at seven.');
    await home.teen.ask('I will be there.', /^ok$/);
    expect(requestWith(home, 'I will be there.').transcript).toContain('Dinner is at seven.');
  });
}

describe.each(VERSIONS)('the data of %s, in place', (version) => {
  const home = openRelease(version, loadInPlace);
  const { runs, approval } = home.facts;
  testSettledData(home);

  test('a queued run is answered', async () => {
    expect(await ending(home.member, runs.requeued)).toMatchObject({ status: 'succeeded', output: 'ok' });
    expect(requestWith(home, 'Cut off by the shutdown.').json).toContain('You plan meals.');
  });

  test('a waiting question is answered, and its run and the one behind it finish', async () => {
    expect(await home.member.get(`/v1/runs/${runs.asking}`)).toMatchObject({
      status: 'waiting',
      question: { text: 'Which colour?', choices: ['red', 'blue'] },
    });
    await home.member.post(`/v1/runs/${runs.asking}/answer`, { answer: 'turquoise' });
    for (const id of [runs.asking, runs.behind])
      expect(await ending(home.member, id)).toMatchObject({ status: 'succeeded' });
    expect(requestWith(home, 'turquoise').transcript).toContain('Order a scarf.');
  });

  test('the button of a waiting approval still allows its call', async () => {
    expect(await listed(home.admin, '/v1/memories?query=soup')).toEqual([]);
    home.guest.press(approval, approval.buttons[0].text);
    await home.guest.sees(/^ok$/);
    expect(await listed(home.admin, '/v1/memories?query=soup')).toEqual([expect.stringContaining('The soup recipe')]);
  });

  test("an agent that an admin had edited counts as someone else's, and one's own does not", async () => {
    const statusOn = async (agent_id: string) => {
      home.hango.model.queue({ calls: [{ name: 'memory_save', input: { text: agent_id, shared: true } }] });
      const { id } = await home.member.post('/v1/runs', { agent_id, input: 'hi' });
      await expect.poll(async () => (await home.member.get(`/v1/runs/${id}`)).status).toMatch(/waiting|succeeded/);
      return (await home.member.post(`/v1/runs/${id}/cancel`)).status;
    };
    const { data } = await home.admin.get('/v1/memories');
    for (const { id } of data.filter(({ shared }) => shared)) await home.admin.delete(`/v1/memories/${id}`);
    const { edited, private: own } = home.facts.agents;
    expect([await statusOn(edited), await statusOn(own)]).toEqual(['cancelled', 'succeeded']);
  });

  test('a due wake-up runs', async () => {
    await expect.poll(() => listed(home.member, '/v1/notifications')).toContain('ok');
    expect(requestWith(home, 'Check the forecast').json).toContain('You plan meals.');
  });
});

describe.each(VERSIONS)('the data of %s, through hango restore', (version) => {
  const home = openRelease(version, loadByRestore);
  const { runs } = home.facts;
  testSettledData(home);

  test('unfinished runs have failed, and their conversations go on', async () => {
    for (const id of Object.values<string>(runs))
      expect(await ending(home.member, id)).toMatchObject({
        status: 'failed',
        error: { code: 'restored_from_backup' },
      });
    const { session_id } = await home.member.get(`/v1/runs/${runs.asking}`);
    expect((await nextPrompt(home, home.member, { session_id })).transcript).toContain('Order a scarf.');
    await home.guest.ask('Never mind.', /^ok$/);
    expect(requestWith(home, 'Never mind.').transcript).toContain('Keep that recipe.');
  });

  test('a due wake-up arrives as a plain reminder', async () => {
    await expect
      .poll(() => listed(home.member, '/v1/notifications'))
      .toContainEqual(expect.stringContaining('Check the forecast'));
  });
});
