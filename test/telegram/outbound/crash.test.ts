import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../support/client.ts';
import { ADMIN_KEY, createWorld } from '../../support/hango.ts';
import { gate } from '../../support/scripted-model.ts';
import { type Server, startServer, stopAll } from '../../support/server-process.ts';
import { joinTelegram } from '../../support/telegram.ts';
import { SEND, startTelegramApi, type TelegramApi } from '../../support/telegram-api.ts';
import { numberedLines, to } from './rig.ts';

let telegram: TelegramApi;
let world: Awaited<ReturnType<typeof createWorld>>;
let server: Server;
let an: Awaited<ReturnType<typeof joinTelegram>>;

beforeAll(async () => {
  telegram = await startTelegramApi();
  world = await createWorld({ env: telegram.env });
  server = await startServer(world.env);
  const admin = createClient(() => server.url, ADMIN_KEY);
  an = await joinTelegram(telegram, admin, (await admin.post('/v1/users', { name: 'An' })).id);
});
afterAll(async () => {
  await stopAll();
  await Promise.all([telegram.close(), world.model.close()]);
});

const drained = () => expect.poll(() => world.sql('select from deliveries')).toEqual([]);

async function crash() {
  await server.kill();
  server = await startServer(world.env);
}

/** Kills the server as the matching send is on its way, and gives the texts that arrive in all. */
async function answerThroughCrash(answer: string, fatal: RegExp) {
  const before = an.texts().length;
  const held = telegram.hold((call) => to(an, SEND)(call) && fatal.test(JSON.stringify(call.params)));
  world.model.reset();
  world.model.queue(answer);
  an.say('Hello');
  await held.reached;
  await crash();
  held.release();
  await drained();
  expect(world.model.requests).toHaveLength(1);
  return an.texts().slice(before);
}

test('kill -9 between the commit and the send: the answer arrives once', async () => {
  expect(await answerThroughCrash('Safe', /Safe/)).toEqual(['Safe']);
});

test('kill -9 between two parts of a long answer: each line arrives once', async () => {
  const lines = numberedLines(200);
  const texts = await answerThroughCrash(`\`\`\`\n${lines.join('\n')}\n\`\`\``, /line <199>/);
  expect(texts.length).toBeGreaterThan(1);
  expect(texts.flatMap((text) => text.trim().split('\n'))).toEqual(lines);
});

test("kill -9 while a group's message is streaming: that message becomes the answer", async () => {
  const group = telegram.group();
  world.model.queue({ text: ['Lost', ' words'], hold: gate().promise }, 'Found');
  an.in(group).say(`@${telegram.bot.username} hello`);
  await group.sees('Lost');
  await expect.poll(() => world.sql('select from runs where preview is not null')).toHaveLength(1);
  await crash();
  await group.sees('Found');
  await drained();
  expect(group.texts()).toEqual(['Found']);
  expect(telegram.refusals).toEqual([]);
});

test('kill -9 once a file is stored and before it has left: it arrives once, and the run lists it once', async () => {
  const held = telegram.hold('sendDocument');
  world.model.reset();
  const asked = world.model.nextRequest(({ toolResults }) => toolResults.length > 0);
  const calls = [{ name: 'file_create', input: { name: 'list.txt', content: 'eggs' } }];
  // After the crash, the model makes the same call again.
  world.model.queue({ calls }, { text: ['Lost', ' words'], hold: gate().promise }, { calls }, 'Sent');
  an.say('Make a list');
  await Promise.all([held.reached, asked]);
  await crash();
  held.release();
  await an.next('Sent');
  await drained();
  expect(an.messages().flatMap(({ file }) => file?.bytes.toString() ?? [])).toEqual(['eggs']);
  expect(
    await world.sql(`select from files union all select from runs, jsonb_array_elements(runs.files)`),
  ).toHaveLength(2);
});
