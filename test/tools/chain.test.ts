import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { HangoError } from '../../src/common/errors.ts';
import { sql } from '../../src/db/database.ts';
import { saveMemory } from '../../src/memory/memories.ts';
import { defineTool } from '../../src/tools/define.ts';
import { type Hango, startHango } from '../support/hango.ts';
import { probeTools } from '../support/probe-tools.ts';

const { probe, tools } = probeTools();
let tries = 0;
const saveThen = defineTool({
  name: 'save_then',
  description: 'Saves a memory, and then has a mishap.',
  input: z.object({ mishap: z.enum(['refuse', 'disconnect']) }),
  effect: 'database',
  run: async ({ mishap }, { db, actor }) => {
    await saveMemory(db, actor, `try ${++tries}`);
    if (mishap === 'refuse') throw new HangoError('no', 'That cannot be done.');
    if (tries === 1) await db.rows(sql`select pg_terminate_backend(pg_backend_pid())`);
    return 'saved';
  },
});

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ tools: [...tools, saveThen] });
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
