// Fills a database with a release's own program, and keeps its backup in testdata/releases/ for test/upgrade.test.ts.
// Usage: sh scripts/isolated.sh tsx scripts/record-release.ts CHECKOUT, where CHECKOUT is the release, built.

import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { OLDEST_MAJOR } from '../src/platform/db/connection.ts';
import { clusterFolder } from '../src/platform/postgres/cluster.ts';
import { clusterMajor } from '../src/platform/postgres/server.ts';
import { type Client, createClient } from '../test/support/client.ts';
import { PDF, PNG } from '../test/support/files.ts';
import { ADMIN_KEY, MODELS } from '../test/support/hango.ts';
import { runScript } from '../test/support/run-script.ts';
import { gate, type ScriptedModel, startScriptedModel } from '../test/support/scripted-model.ts';
import { privateInstall, spawnNode } from '../test/support/server-process.ts';
import { joinTelegram } from '../test/support/telegram.ts';
import { BOT, startTelegramApi, type TelegramApi } from '../test/support/telegram-api.ts';

type People = Awaited<ReturnType<typeof addPeople>>;
type Agents = Awaited<ReturnType<typeof addAgents>>;

const RELEASES = fileURLToPath(new URL('../testdata/releases/', import.meta.url));
/** Reminders come due this long after they are set: after the server has stopped, and before this script ends. */
const DUE_MINUTES = 1;

const calling = (name: string, input: object) => ({ calls: [{ name, input }] });

async function addPeople(url: string, telegram: TelegramApi) {
  const admin = createClient(() => url, ADMIN_KEY);
  async function add(name: string, fields: object = {}) {
    const { id } = await admin.post('/v1/users', { name, ...fields });
    const handed = await admin.post(`/v1/users/${id}/keys`);
    return { ...createClient(() => url, handed.key), id };
  }
  /** Joining revokes the key that the admin issued. */
  async function addOnTelegram(name: string, fields?: object) {
    const { id, key: revokedKey } = await add(name, fields);
    const chat = await joinTelegram(telegram, admin, id, { first_name: name });
    return { id, chat, revokedKey };
  }
  return {
    admin,
    member: await add('Member', { timezone: 'Asia/Ho_Chi_Minh', language: 'vi', monthly_budget_usd: 25 }),
    parent: await addOnTelegram('Parent', { timezone: 'Europe/London' }),
    teen: await addOnTelegram('Teen'),
    guest: await addOnTelegram('Guest'),
  };
}

async function addAgents({ admin, member }: People) {
  const add = async (by: Client, name: string, fields: object) =>
    (await by.post('/v1/agents', { name, provider: 'anthropic', model: MODELS.anthropic, ...fields })).id;
  const agents = {
    shared: await add(admin, 'cook', { system_prompt: 'You plan meals.', visibility: 'tenant' }),
    private: await add(member, 'diary', { system_prompt: 'You keep a diary.', tools: ['current_time'] }),
    edited: await add(member, 'tutor', { system_prompt: 'You teach algebra.', visibility: 'tenant' }),
    compatible: await add(member, 'local', { provider: 'openai', model: MODELS.openai }),
    subscription: await add(admin, 'coder', { provider: 'claude_cli', model: MODELS.claude_cli }),
  };
  await admin.patch(`/v1/agents/${agents.edited}`, { system_prompt: 'You teach geometry.' });
  return agents;
}

async function addSessions({ admin, member }: People, agents: Agents, model: ScriptedModel) {
  async function say(by: Client, body: object): Promise<string> {
    const run = await by.run(body);
    if (run.status !== 'succeeded') throw new Error(`a run did not succeed: ${JSON.stringify(run.error)}`);
    return run.session_id;
  }
  async function withToolCall(by: Client, agent_id: string, input: string, fields: object = {}): Promise<string> {
    model.queue({ ...fields, ...calling('current_time', { timezone: 'Pacific/Auckland' }) }, 'It is late there.');
    return say(by, { agent_id, input });
  }
  const files = { 'dot.png': PNG, 'blank.pdf': PDF, 'list.txt': Buffer.from('Buy rau muống.') };
  const attachments = Object.entries(files).map(([name, bytes]) => ({ name, data: bytes.toString('base64') }));
  const source = await say(member, { agent_id: agents.shared, input: 'Here are three files.', attachments });
  const fork = (await member.post(`/v1/sessions/${source}/fork`)).id;
  await say(member, { session_id: source, input: 'Said in the source only.' });
  await say(member, { session_id: fork, input: 'Said in the fork only.' });

  const compacted = await say(member, { agent_id: agents.shared, input: 'Said before the summary.' });
  model.queue('The summary of a long talk.');
  await (await member.follow((await member.post(`/v1/sessions/${compacted}/compact`)).id)).finish();

  return {
    source,
    fork,
    compacted,
    loop: await withToolCall(member, agents.private, 'The time, by the API?', { thinking: 'A tool knows.' }),
    compatible: await withToolCall(member, agents.compatible, 'The time, by a compatible server?'),
    subscription: await withToolCall(admin, agents.subscription, 'The time, by the subscription?'),
  };
}

async function addChats({ parent, teen }: People, telegram: TelegramApi, model: ScriptedModel) {
  const group = telegram.group();
  model.queue('A fine photo.', 'Saturday it is.');
  parent.chat.photo(PNG, { caption: 'A photo from Telegram.' });
  await parent.chat.next('A fine photo.');
  await teen.chat.in(group).ask(`@${BOT.username} the picnic is on Saturday.`, 'Saturday it is.');
  return group;
}

async function addMemories({ member }: People): Promise<void> {
  await member.post('/v1/memories', { text: 'My locker is in Đà Nẵng.' });
  await member.post('/v1/memories', { text: 'The bins go out on Thursday.', shared: true });
}

/** Returns the time by which all but the distant one are due. */
async function addReminders({ member, parent }: People, agents: Agents, model: ScriptedModel): Promise<number> {
  const soon = { in_minutes: DUE_MINUTES };
  const daily = new Date(Date.now() + (DUE_MINUTES + 1) * 60_000);
  const cron = `${daily.getUTCMinutes()} ${daily.getUTCHours()} * * *`;
  const session = await member.post('/v1/sessions', { agent_id: agents.shared });
  await member.post('/v1/reminders', { text: 'Check the forecast', ...soon, wake_up: true, session_id: session.id });
  await member.post('/v1/reminders', { text: 'Water the plants', cron, timezone: 'UTC' });
  await member.post('/v1/reminders', { text: 'Open the time capsule', at: '2999-01-01T00:00:00Z' });
  model.queue(calling('reminder_create', { text: 'Call the dentist', ...soon }), 'It is set.');
  await parent.chat.ask('Remind me in a minute.', 'It is set.');
  return daily.getTime();
}

/** Leaves a question, an approval, a message to a peer and two runs unfinished. */
async function addUnfinished(people: People, agents: Agents, telegram: TelegramApi, model: ScriptedModel) {
  const { member, guest } = people;
  model.queue(calling('ask_user', { question: 'Which colour?', choices: ['red', 'blue'] }));
  const asking = await member.start({ agent_id: agents.shared, input: 'Order a scarf.' });
  await asking.until('question');
  await asking.close();
  const behind = await member.post('/v1/runs', { session_id: asking.sessionId, input: 'And gloves to match.' });

  // An address that nobody gave the model makes the call need approval. Nothing opens it.
  model.queue(calling('memory_save', { text: 'The soup recipe is at https://recipes.example/soup', shared: true }));
  const { raw, buttons } = await guest.chat.ask('Keep that recipe.', (message) => message.buttons.length > 0);

  await telegram.confirmed();
  telegram.down();
  model.queue(calling('message_peer', { to: 'Teen', text: 'Dinner is at seven.' }), 'Sent.');
  await member.run({ agent_id: agents.shared, input: 'Tell Teen: Dinner is at seven.' });

  // The model never answers, so stopping the server puts the run back in the queue.
  model.queue(() => gate().promise.then(() => ''));
  const asked = model.nextRequest();
  const requeued = await member.post('/v1/runs', { agent_id: agents.shared, input: 'Cut off by the shutdown.' });
  await asked;
  return { runs: { asking: asking.id, behind: behind.id, requeued: requeued.id }, approval: { raw, buttons } };
}

await runScript(async () => {
  if (!process.argv[2]) throw new Error('Give the path of a built checkout of the release.');
  const checkout = resolve(process.argv[2]);
  const { version } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
  const [model, telegram] = await Promise.all([startScriptedModel(), startTelegramApi()]);
  const env = {
    ...privateInstall(model.url).env,
    ...telegram.env,
    HANGO_ADMIN_KEY: ADMIN_KEY,
    HANGO_DRAIN_TIMEOUT: '0',
    OPENAI_BASE_URL: `${model.url}/v1`,
    HANGO_MODEL_PRICES: `${MODELS.openai}=2/10`,
  };
  const release = (...args: string[]) => spawnNode([join(checkout, 'dist/main.js'), ...args], env);
  const server = release('serve');
  const [, url] = await server.line(/^hango is listening on (\S+)/);
  if (clusterMajor(clusterFolder(env.HANGO_DATA_DIR)) !== OLDEST_MAJOR)
    throw new Error(`Put PostgreSQL ${OLDEST_MAJOR} first on PATH, so that every supported version can read the dump.`);

  const people = await addPeople(url, telegram);
  const agents = await addAgents(people);
  const sessions = await addSessions(people, agents, model);
  const group = await addChats(people, telegram, model);
  await addMemories(people);
  const dueAt = await addReminders(people, agents, model);
  const unfinished = await addUnfinished(people, agents, telegram, model);
  const { month, data: days } = await people.admin.get('/v1/usage');
  await server.stop();

  const dump = join(RELEASES, `${version}.dump`);
  const backup = await release('backup', dump).exited;
  if (backup.code !== 0) throw new Error(backup.stderr);
  chmodSync(dump, 0o644);
  const { admin, member, parent, teen, guest } = people;
  const facts = {
    ownerId: env.HANGO_CLAUDE_CLI_OWNER_USER_ID,
    keys: { admin: admin.key, member: member.key, revoked: parent.revokedKey },
    telegram: {
      parent: parent.chat.id,
      teen: teen.chat.id,
      guest: guest.chat.id,
      group: group.id,
      lastId: telegram.person().id,
    },
    agents,
    sessions,
    ...unfinished,
    usage: { month, days },
  };
  writeFileSync(join(RELEASES, `${version}.json`), `${JSON.stringify(facts, null, 2)}\n`);
  console.log(`Wrote ${dump}. Waiting until its reminders are due.`);
  await sleep(dueAt - Date.now());
});
