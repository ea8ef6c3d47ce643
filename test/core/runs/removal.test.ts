import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { firstIdAt } from '../../../src/platform/ids.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { never, probeTools } from '../../support/probe-tools.ts';

const { probe, tools } = probeTools();
let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true, tools });
});
afterAll(() => hango.stop());

/** The tables in which `word` stands, as text or as bytes. */
async function tablesWith(word: string) {
  const tables = await hango.sql(`select tablename from pg_tables where schemaname = 'public'`);
  const pattern = `${word}|${Buffer.from(word).toString('hex')}`;
  const searches = tables.map(
    ({ tablename }) => `select '${tablename}' as name from ${tablename} t where t::text ~ '${pattern}'`,
  );
  return (await hango.sql(searches.join(' union '))).map(({ name }) => name);
}
const filesOf = (sessionId: string) =>
  readdirSync(hango.dir, { recursive: true }).filter((path) => String(path).includes(sessionId));

async function converse(client: Hango['admin'], agent_id: string, word: string) {
  probe.act = async () => `${word} `.repeat(3000);
  hango.model.queue({ text: word, calls: [{ name: 'look', input: { text: word } }] }, word);
  return client.run({ agent_id, input: word, attachments: [{ name: 'a.txt', data: btoa(word) }] });
}

test('deleting a session removes its content, process, work folder and transcripts, and keeps the usage', async () => {
  const agent_id = await hango.agent('claude_cli');
  const kept = await hango.admin.run({ agent_id });
  const { id, session_id } = await converse(hango.admin, agent_id, 'marmalade');
  const { pid } = hango.claude.launches().at(-1)!;
  await expect.poll(() => filesOf(session_id).some((path) => String(path).endsWith('.jsonl'))).toBe(true);
  expect(await tablesWith('marmalade')).toEqual(
    expect.arrayContaining(['messages', 'files', 'file_chunks', 'file_pages', 'result_pages']),
  );

  await hango.admin.delete(`/v1/sessions/${session_id}`);
  expect(await tablesWith('marmalade')).toEqual([]);
  await expect.poll(() => filesOf(session_id)).toEqual([]);
  expect(() => process.kill(pid, 0)).toThrow();
  expect(() => execFileSync('grep', ['-rq', 'marmalade', hango.dir])).toThrow();
  expect(filesOf(kept.session_id)).not.toEqual([]);
  expect(await hango.sql(`select from usage_records where run_id = '${id}'`)).toHaveLength(2);
});

test('deleting a session stops its run, and what that had spent still counts', async () => {
  hango.model.queue({ text: ['a', 'b'], hold: never });
  const stream = await hango.admin.start({ agent_id: await hango.agent() });
  await stream.until('text-delta');
  await hango.admin.delete(`/v1/sessions/${stream.sessionId}`);
  await hango.model.requests.at(-1)?.closed;
  await expect(stream.finish()).rejects.toThrow('the stream ended');
  await expect.poll(() => hango.sql(`select from usage_records where run_id = '${stream.id}'`)).toHaveLength(1);
});

test('removing a person removes all that they wrote', async () => {
  const member = await hango.member();
  const agent = await member.post('/v1/agents', {
    name: 'quince',
    provider: 'anthropic',
    model: 'm',
    system_prompt: 'quince',
  });
  await member.post('/v1/memories', { text: 'quince' });
  await converse(member, agent.id, 'quince');
  await hango.admin.delete(`/v1/users/${member.id}`);
  expect(await tablesWith('quince')).toEqual([]);
  expect((await member.request('GET', '/v1/me')).status).toBe(401);
  expect((await hango.admin.request('DELETE', `/v1/users/${hango.ownerId}`)).status).toBe(409);
});

test('files go even while the runtime is off, and old events are pruned', async () => {
  const recent = await hango.admin.run({ agent_id: await hango.agent('claude_cli') });
  const old = firstIdAt(new Date(Date.now() - 3 * 86_400_000));
  await hango.sql(`
    insert into runs overriding system value select (jsonb_populate_record(r, jsonb_build_object(
      'id', '${old}', 'finished_at', now() - interval '2 days'))).* from runs r where id = '${recent.id}';
    insert into run_events select '${old}', attempt, last_seq, events from run_events where run_id = '${recent.id}'`);
  const types = async (id: string) => (await (await hango.admin.follow(id)).finish()).events.map(({ type }) => type);
  expect(await types(old)).toContain('text-delta');

  await hango.restart({ HANGO_CLAUDE_CLI_ENABLED: 'false' });
  await expect.poll(() => types(old)).toEqual(['run-started', 'run-finished']);
  expect(await types(recent.id)).toContain('text-delta');
  await hango.admin.delete(`/v1/sessions/${recent.session_id}`);
  await expect.poll(() => filesOf(recent.session_id)).toEqual([]);
});
