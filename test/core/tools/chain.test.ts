import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../../src/core/tools/tool.ts';
import { saveMemory } from '../../../src/features/memory/memories.ts';
import { sql } from '../../../src/platform/db/database.ts';
import { HangoError } from '../../../src/platform/errors.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { never, probeTools } from '../../support/probe-tools.ts';
import { gate } from '../../support/scripted-model.ts';

const { probe, tools } = probeTools();
let tries = 0;
let meanwhile: () => Promise<unknown>;
const saveThen = defineTool({
  name: 'save_then',
  description: 'Saves a memory, and then has a mishap.',
  input: z.object({ mishap: z.enum(['refuse', 'disconnect', 'linger']) }),
  effect: 'database',
  run: async ({ mishap }, { db, actor }) => {
    await saveMemory(db, actor, `try ${++tries}`);
    if (mishap === 'refuse') throw new HangoError('no', 'That cannot be done.');
    if (mishap === 'linger') await meanwhile();
    else if (tries === 1) await db.rows(sql`select pg_terminate_backend(pg_backend_pid())`);
    return 'saved';
  },
});

const waitFor = defineTool({
  name: 'wait_for',
  description: 'Waits for a run, whether or not it has ended.',
  input: z.object({ runId: z.guid() }),
  effect: 'none',
  run: async ({ runId }) => {
    tries++;
    return { waitsFor: { runId } };
  },
});

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ tools: [...tools, saveThen, waitFor] });
});
afterAll(() => hango.stop());

async function resultOf(name: string, input: object = {}, agent: object = {}) {
  tries = 0;
  hango.model.queue({ calls: [{ name, input }] });
  const { id } = await hango.admin.run({ agent_id: await hango.agent('anthropic', agent) });
  const [audit] = (await hango.admin.get(`/v1/audit?run_id=${id}`)).data;
  return { ...hango.model.requests.at(-1)?.toolResults[0], audit };
}
const memories = async () => (await hango.admin.get('/v1/memories')).data.map(({ text }) => text);

test('the writes of a tool that fails are undone', async () => {
  expect(await resultOf('save_then', { mishap: 'refuse' })).toMatchObject({
    text: 'That cannot be done.',
    audit: { status: 'error' },
  });
  expect(await memories()).toEqual([]);
});

test('a database tool that loses its connection is tried again, and has one effect', async () => {
  expect(await resultOf('save_then', { mishap: 'disconnect' })).toMatchObject({ text: 'saved' });
  expect(await memories()).toEqual(['try 2']);
});

test('a fault in a tool is logged, and its text is kept from the model', async () => {
  probe.act = () => Promise.reject(new Error('an inner detail'));
  const { text, isError } = await resultOf('look');
  expect([isError, text?.includes('inner detail')]).toEqual([true, false]);
  expect(hango.logs.splice(0).filter(({ level }) => level === 50)).toMatchObject([
    { tool: 'look', run_id: expect.any(String) },
  ]);
});

test('a made-up tool name stays out of the audit log', async () => {
  expect(await resultOf('private_words')).toMatchObject({ isError: true, audit: { target: 'unknown' } });
});

test('without read_result, a long result is cut and says so', async () => {
  probe.act = async () => '😀'.repeat(50_000);
  expect((await resultOf('look', {}, { tools: ['look'] })).text).toMatch(/^(😀){6000}\n\[Cut short/u);
});

test("current_time answers in the person's zone", async () => {
  expect((await resultOf('current_time')).text).toContain('not known');
  await hango.admin.patch(`/v1/users/${hango.ownerId}`, { timezone: 'Asia/Ho_Chi_Minh' });
  expect((await resultOf('current_time')).text).toContain('Asia/Ho_Chi_Minh (GMT+07:00)');
  expect((await resultOf('current_time', { timezone: 'Nowhere' })).isError).toBe(true);
});

test.each([
  ['had finished', 'sent'],
  ['was cut off', 'may or may not'],
])('a call that %s is not made again by the attempt that finds it open', async (_, told) => {
  probe.reset();
  const acting = gate();
  probe.act = () => {
    acting.open();
    return never;
  };
  hango.model.queue({ calls: [{ name: 'send' }] });
  const { id } = await hango.admin.post('/v1/runs', { agent_id: await hango.agent(), input: 'hi' });
  await acting.promise;
  // As after a crash between the call's result and the message that holds it.
  const finish = `update tool_calls set result = '{"text": "sent", "isError": false}' where run_id = '${id}'`;
  await hango.restart({}, () => told === 'sent' && hango.sql(finish));
  await (await hango.admin.follow(id)).finish();
  expect([probe.ran.length, hango.model.requests.at(-1)?.toolResults[0].text]).toEqual([
    1,
    expect.stringContaining(told),
  ]);
});

test('an attempt that has lost its run commits no effect', async () => {
  const [reached, taken] = [gate(), gate()];
  meanwhile = () => {
    reached.open();
    return taken.promise;
  };
  tries = 0;
  hango.model.queue({ calls: [{ name: 'save_then', input: { mishap: 'linger' } }] });
  const member = await hango.member();
  const run = await member.start({ agent_id: await hango.agent('anthropic', { visibility: 'tenant' }) });
  await reached.promise;
  await hango.sql(`update runs set status = 'waiting', question = '{}' where id = '${run.id}'`);
  taken.open();
  await expect.poll(() => hango.logs.some(({ run_id, status }) => run_id === run.id && status === 'lost')).toBe(true);
  await run.close();
  expect((await member.get('/v1/memories')).data).toEqual([]);
});

test("an answer is stored only together with its run's end", async () => {
  await hango.sql(`
    create table early (id uuid);
    create function note_early() returns trigger language plpgsql as $$ begin
      insert into early select id from runs where id = new.run_id and finished_at is null;
      return null;
    end $$;
    create constraint trigger note_early after insert on messages initially deferred
      for each row when (new.role = 'assistant') execute function note_early()`);
  const { id } = await hango.admin.run({ agent_id: await hango.agent() });
  expect(await hango.sql(`select from early where id = '${id}'`)).toEqual([]);
});

test('a call that is issued anew after an interruption is not repeated, even behind an approval', async () => {
  probe.reset();
  const send = { name: 'send', input: { text: 'x' } };
  hango.model.queue({ calls: [send] }, { text: ['a', 'b'], hold: never }, { calls: [{ name: 'pay' }, send] });
  const first = await hango.admin.start({ agent_id: await hango.agent() });
  await first.until('text-delta');
  await hango.restart();
  const run = await hango.admin.follow(first.id);
  await run.until('question');
  await hango.admin.post(`/v1/runs/${first.id}/answer`, { answer: 'yes' });
  await run.finish();
  expect(probe.ran).toEqual(['send x', 'pay ']);
});

test('a tool that waits again for a run that has ended fails, and is not resumed for ever', async () => {
  const ended = await hango.admin.run({ agent_id: await hango.agent() });
  expect((await resultOf('wait_for', { runId: ended.id })).text).toContain('a fault in the server');
  expect(tries).toBe(2);
  const logged = hango.logs.splice(0).filter(({ level }) => level === 50);
  expect(logged).toMatchObject([{ tool: 'wait_for' }]);
});
