import type { Rig } from '../rig.ts';

const RUNS = 1_000_000;
const SESSIONS = 50_000;
const MEMORIES = 100_000;
export const LINE = 'A line of ordinary length, such as a person or a model might write in a chat.';
const TEXT = { type: 'text', text: LINE };

/** Adds `length` messages to a session, in turns: a person's, which holds `asked`, and an answer. */
export async function lengthen({ sql }: Rig, sessionId: string, length: number, asked: object = TEXT): Promise<void> {
  await sql(`
    with added as (select n, gen_random_uuid() as id from generate_series(1, ${length}) n), stored as (
      insert into messages (id, session_id, parent_id, role, content, summary)
      select added.id, s.id, coalesce(lag(added.id) over (order by n), head_id), (array['assistant', 'user'])[n % 2 + 1],
        (array['${JSON.stringify([TEXT])}', '${JSON.stringify([asked])}'])[n % 2 + 1]::json, false
      from added, sessions s where s.id = '${sessionId}')
    update sessions set head_id = (select id from added where n = ${length}) where id = '${sessionId}'`);
}

/** Gives one person a year of heavy use: a million runs, messages and audit rows, and 100,000 memories. */
export async function fillDatabase({ sql, agentId }: Rig, userId: string): Promise<void> {
  /** The `n`th id of a kind; they sort in order, and before any that hango makes. */
  const id = (kind: number, n: string): string => `('0000000${kind}000070008000' || lpad(to_hex(${n}), 12, '0'))::uuid`;
  const session = id(1, `n % ${SESSIONS}`);
  const series = (count: number): string => `generate_series(0, ${count - 1}) n, users u where u.id = '${userId}'`;
  // The rows are consistent as written, so their foreign keys need no checking.
  const load = (statement: string) =>
    sql(`set session_replication_role = replica; set synchronous_commit = off; ${statement}`);
  await load(`insert into sessions (id, tenant_id, space_id, agent_id, title)
    select ${session}, tenant_id, u.id, '${agentId}', 'A conversation' from ${series(SESSIONS)}`);
  await Promise.all([
    load(`insert into runs (id, tenant_id, space_id, session_id, created_by, origin, depth, trace_id, inputs, status, lane, round,
        attempt, usage, output, stop_reason, finished_at)
      select ${id(2, 'n')}, tenant_id, u.id, ${session}, u.id, 'api', 0, md5(n::text), '[]', 'succeeded', 'main', 0, 1,
        (select usage from runs limit 1), 'An answer.', 'end_turn', now() - interval '2 days' from ${series(RUNS)}`),
    load(`insert into messages (id, session_id, run_id, role, content, summary)
      select ${id(3, 'n')}, ${session}, ${id(2, 'n')}, 'user', '[{"type":"text","text":"A message."}]', false from ${series(RUNS)};
      insert into audit_log (id, tenant_id, user_id, run_id, action, target, status)
      select ${id(4, 'n')}, tenant_id, u.id, ${id(2, 'n')}, 'tool_call', 'current_time', 'ok' from ${series(RUNS)}`),
  ]);
  await load(`insert into usage_days
    select tenant_id, current_date - 1 - n / 32, u.id, 'anthropic', n % 32, 85, 85000, 8500, 0, 0, 0.25, 0 from ${series(365 * 32)};
    insert into memories (id, space_id, text, digest)
    select ${id(5, 'n')}, u.id, format('A common fact on word%s and word%s', n % 100, n % 10000), sha256(n::text::bytea) from ${series(MEMORIES)};
    insert into memory_terms select space_id, term, id
    from memories, unnest(string_to_array(lower(text), ' ') || array['commo*', 'fact*', 'and*']) term on conflict do nothing`);
  await sql('vacuum analyze');
}
