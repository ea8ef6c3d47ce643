import { newId } from '../common/ids.ts';
import { type Db, sql } from '../db/database.ts';
import type { Link } from '../sessions/history.ts';
import { callsOf, type Message } from '../sessions/message.ts';
import type { Claim } from './claim.ts';
import type { Ending } from './commit.ts';

/** After these, what the run added would fail every later run too, so it leaves the history. */
const SPOILING = ['input_refused', 'context_too_long'];

export function isSpoiled(ending: Ending | undefined): boolean {
  return ending?.status === 'failed' && SPOILING.includes(ending.error.code);
}

/** Where the history ends without the run. What its tools did stays done, so a note tells the model of that. */
export function withdrawal(
  { id: runId, actor }: Claim,
  history: readonly Message[],
  baseId: string | null,
): { headId: string | null; note?: Message } {
  // Inputs whose runs failed before the model saw them may be what it refuses.
  let headId = baseId;
  for (const { id, parentId, role, summary, content } of history.toReversed())
    if (id === headId && role === 'user' && !summary && content.some(({ type }) => type !== 'note')) headId = parentId;

  const calls = history.flatMap((message) => (message.runId === runId ? callsOf(message.content) : []));
  if (calls.length === 0) return { headId };
  const names = JSON.stringify([...new Set(calls.map(({ name }) => name))]);
  const text = `[A turn that the model refused is left out here. It had already used these tools: ${names}]`;
  const note: Message = {
    id: newId(),
    parentId: headId,
    runId,
    role: 'user',
    authorId: actor.userId,
    content: [{ type: 'note', text }],
  };
  return { headId: note.id, note };
}

/** The ids of the withdrawn messages that notes among `links` stand for. */
export async function withdrawnBehind(db: Db, sessionId: string, links: Link[]): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(sql`
    select id from messages where session_id = ${sessionId} and run_id in (
      select id from runs where id = any(${links.flatMap(({ runId }) => runId ?? [])}) and error ->> 'code' = any(${SPOILING}))`);
  return rows.map(({ id }) => id);
}
