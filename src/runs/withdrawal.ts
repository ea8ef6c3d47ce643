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

/** How the history ends without the run: at `headId`, after adding `notes`. */
export function withdrawal(
  claim: Claim,
  history: readonly Message[],
  baseId: string | null,
): { headId: string | null; notes: Message[] } {
  const before = history.slice(0, history.findIndex(({ id }) => id === baseId) + 1);
  const unanswered = before.slice(before.findLastIndex(({ role, summary }) => role !== 'user' || summary) + 1);
  // Inputs whose runs failed before the model saw them may be what it refuses.
  const first = unanswered.find(isInput);
  const kept = first ? unanswered.slice(unanswered.indexOf(first)).filter((message) => !isInput(message)) : [];
  let headId = first ? first.parentId : baseId;
  const notes = [...kept, ...noteOfCalls(claim, history)].map((note) => {
    const parentId = headId;
    headId = newId();
    return { ...note, id: headId, parentId };
  });
  return { headId, notes };
}

function isInput({ content }: Message): boolean {
  return content.some(({ type }) => type !== 'note');
}

/** What the run's tools did stays done, and the model must know. */
function noteOfCalls({ id: runId, actor }: Claim, history: readonly Message[]): Omit<Message, 'id' | 'parentId'>[] {
  const calls = history.flatMap((message) => (message.runId === runId ? callsOf(message.content) : []));
  if (calls.length === 0) return [];
  const names = JSON.stringify([...new Set(calls.map(({ name }) => name))]);
  const text = `[A turn that the model refused is left out here. It had already used these tools: ${names}]`;
  return [{ runId, role: 'user', authorId: actor.userId, content: [{ type: 'note', text }] }];
}

/** The ids of the withdrawn messages that notes among `links` stand for. */
export async function withdrawnBehind(db: Db, sessionId: string, links: Link[]): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(sql`
    select id from messages where session_id = ${sessionId} and run_id in (
      select id from runs where id = any(${links.flatMap(({ runId }) => runId ?? [])}) and error ->> 'code' = any(${SPOILING}))`);
  return rows.map(({ id }) => id);
}
