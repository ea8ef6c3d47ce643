import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { never } from '../../support/probe-tools.ts';
import { gate } from '../../support/scripted-model.ts';
import { joinTelegram, startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

let hango: TelegramHango;
let agent_id: string;
beforeAll(async () => {
  hango = await startTelegramHango({ cli: true, env: { HANGO_MAX_CONCURRENT: '2', HANGO_COMPACT_TOKENS: '1000000' } });
  agent_id = (await hango.admin.get('/v1/agents')).data.find(({ name }) => name === 'assistant').id;
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const call = (name: string, ...inputs: object[]) => ({ calls: inputs.map((input) => ({ name, input })) });
const lastRequest = () => hango.model.requests.at(-1)!;
const count = (text: string, part: string) => text.split(part).length - 1;
const idle = () => expect.poll(() => hango.sql('select from runs where finished_at is null')).toEqual([]);

test('the default agent\'s request for "hi" stays under 10 kB', async () => {
  await hango.admin.run({ agent_id, input: 'hi' });
  expect(JSON.stringify(lastRequest().body).length).toBeLessThan(10_000);
});

describe('memory', () => {
  test('shows up unasked, bounded and once, and leaves the cached prefix as it was', async () => {
    const member = await hango.member();
    await member.post('/v1/memories', { text: 'The wifi password is hunter2' });
    for (let n = 0; n < 40; n++) await member.post('/v1/memories', { text: `Filler ${n} ${'x'.repeat(100)}` });
    const { session_id } = await member.run({ agent_id, input: 'hello' });
    const first = lastRequest().lastUserText;
    expect([first.includes('Filler 39'), first.includes('hunter2'), first.length < 3500]).toEqual([true, false, true]);

    const { usage } = await member.run({ session_id, input: 'what is the wifi?' });
    await member.run({ session_id, input: 'the wifi again?' });
    expect(['hunter2', 'Filler 39'].map((fact) => count(lastRequest().transcript, fact))).toEqual([1, 1]);
    expect(lastRequest().transcript).toContain(first);
    expect(usage.cache_read_input_tokens).toBeGreaterThan(0);
  });

  test('that is shared reaches the household, and only its sharer or an admin takes it back', async () => {
    const [sharer, other] = [await hango.member({ name: 'Sharer' }), await hango.member()];
    hango.model.queue(call('memory_save', { text: 'Bins go out on Monday', shared: true }, { text: 'Bins bore me' }));
    await sharer.run({ agent_id });
    const { data } = await other.get('/v1/memories?query=bins');
    expect(data).toMatchObject([{ text: 'Bins go out on Monday', shared: true, shared_by: 'Sharer' }]);
    await other.run({ agent_id });
    expect(lastRequest().lastUserText).toContain('Monday');
    expect((await other.request('DELETE', `/v1/memories/${data[0].id}`)).status).toBe(403);
    await sharer.delete(`/v1/memories/${data[0].id}`);
  });
});

describe('a peer message', () => {
  test("reaches the owner under its sender's name, starts no run, and is in their history", async () => {
    const owner = await hango.joinAdmin({ first_name: 'Dad' });
    const child = await hango.member({ name: 'Child' });
    hango.model.queue(call('message_peer', { to: 'dad', text: "I'm late" }));
    await child.run({ agent_id });
    expect((await owner.next('late')).text).toBe("✉️ Message from Child:\nI'm late");
    expect(await hango.sql(`select from runs where lane = 'claude_cli'`)).toEqual([]);
    await owner.ask('who wrote?', 'ok');
    expect(lastRequest().transcript).toMatch(/message from .*Child.*I'm late/);
  });

  test('is shown to its sender too, whatever the model says of it', async () => {
    const [sender, reader] = [await hango.join('Writer'), await hango.join('Reader')];
    hango.model.queue(call('message_peer', { to: 'reader', text: 'a secret' }), 'Nothing happened.');
    await sender.ask('hello', 'Nothing happened.');
    await reader.next('a secret');
    expect(sender.texts()).toContain('✉️ Sent to Reader:\na secret');
  });

  test('waits for someone who has not joined, and nobody can take their name', async () => {
    const [{ id }, sender] = [await hango.admin.post('/v1/users', { name: 'Latecomer' }), await hango.member()];
    hango.model.queue(call('message_peer', { to: 'latecomer', text: 'early word' }));
    await sender.run({ agent_id });
    const latecomer = await joinTelegram(hango.telegram, hango.admin, id);
    await expect.poll(() => latecomer.texts().join()).toContain('early word');
    expect((await sender.request('PATCH', `/v1/users/${sender.id}`, { name: 'Late\u200Bcomer.' })).status).toBe(409);
  });

  test("between one's own sessions starts a run, and a loop of them ends", async () => {
    const member = await hango.member();
    const sessions = [(await member.run({ agent_id })).session_id, (await member.run({ agent_id })).session_id];
    hango.model.script(({ toolResults }) =>
      toolResults.length > 0
        ? 'done'
        : call('message_peer', ...[...sessions, ...sessions].map((to) => ({ to, text: 'ping' }))),
    );
    await member.run({ session_id: sessions[0] });
    await idle();
    expect(
      await hango.sql(`select depth, count(*)::int from runs where origin = 'peer' group by 1 order by 1`),
    ).toEqual([1, 2, 3].map((depth) => ({ depth, count: 2 })));
  });
});

describe('a task', () => {
  test('runs beside its siblings, in a lane that its parent would fill, as the caller and in a trace of its own', async () => {
    const member = await hango.member();
    const both = gate();
    let started = 0;
    hango.model.script(async ({ lastUserText, toolResults }) => {
      if (toolResults.length > 0) return toolResults.map(({ text }) => text).join(' + ');
      if (!lastUserText.includes('part')) return call('task', { prompt: 'part A' }, { prompt: 'part B' });
      if (++started === 2) both.open();
      await both.promise;
      return `did ${lastUserText.at(-1)}`;
    });
    const run = await member.run({ agent_id });
    expect(run.output).toBe('did A + did B');
    const { data } = await member.get('/v1/runs');
    expect(new Set(data.map(({ trace_id }) => trace_id)).size).toBe(3);
    expect((await member.get('/v1/usage')).data).toMatchObject([{ calls: 4 }]);
    expect(run.usage.tasks_cost_usd).toBeCloseTo(data[0].usage.cost_usd + data[1].usage.cost_usd, 9);
    expect((await member.get('/v1/sessions')).data).toHaveLength(1);
    expect((await member.request('POST', `/v1/sessions/${data[0].session_id}/fork`)).status).toBe(400);
    await member.delete(`/v1/sessions/${run.session_id}`);
    expect((await member.get('/v1/runs')).data).toEqual([]);
  });

  test('goes two deep, and is cancelled with its parent', async () => {
    const member = await hango.member();
    hango.model.script(({ toolNames }) =>
      toolNames.includes('task') ? call('task', { prompt: 'deeper' }) : { text: ['a', 'b'], hold: never },
    );
    const deepest = hango.model.nextRequest(({ toolNames }) => !toolNames.includes('task'));
    const { id } = await member.post('/v1/runs', { agent_id, input: 'go' });
    expect((await deepest).toolNames).not.toContain('ask_user');
    await member.post(`/v1/runs/${id}/cancel`);
    await idle();
    expect((await member.get('/v1/runs')).data.map(({ status }) => status)).toEqual(Array(3).fill('cancelled'));
  });

  test('does not follow its agent onto the subscription', async () => {
    const own = await hango.agent();
    hango.model.queue(async () => {
      await hango.admin.patch(`/v1/agents/${own}`, { provider: 'claude_cli', model: 'sonnet' });
      return call('task', { prompt: 'for the child' });
    });
    const { id } = await hango.admin.run({ agent_id: own });
    expect(await hango.sql(`select error ->> 'code' as code from runs where parent_id = '${id}'`)).toEqual([
      { code: 'runtime_forbidden' },
    ]);
  });

  test('is not offered over the bridge', async () => {
    await hango.admin.run({ agent_id: await hango.agent('claude_cli', { tools: ['task', 'current_time'] }) });
    expect(lastRequest().toolNames.filter((name) => name.startsWith('mcp__'))).toEqual(['mcp__hango__current_time']);
  });
});

test('a budget set from /people warns once at 80%, then refuses kindly', async () => {
  const [admin, member] = [await hango.join('Keeper', { role: 'admin' }), await hango.join('Spender')];
  admin.press(await admin.ask('/people'), 'Budget for Spender');
  admin.press(await admin.next('Press an amount'), '$5');
  await admin.next('$5 a month');
  await admin.ask('/people budget spender $2.00', '$2 a month');

  hango.model.script(() => ({ text: 'ok', usage: { input_tokens: 0, output_tokens: 170_000 } }));
  for (const reply of ['ok', 'ok', /used your budget.*starts again on/]) await member.ask('hi', reply);
  expect(member.texts().filter((text) => text.includes('80%'))).toHaveLength(1);
  expect(hango.model.requests).toHaveLength(2);
});
