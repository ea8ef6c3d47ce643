import { type Db, sql } from '../../../platform/db/database.ts';
import { newId } from '../../../platform/ids.ts';
import type { Link } from '../../sessions/history.ts';
import { callsOf, type Message } from '../../sessions/message.ts';
import { combined } from '../../sessions/provenance.ts';
import type { Claim } from '../queue/claim.ts';
import type { Ending } from './commit.ts';

/** After these, what the run added would fail every later run too, so it leaves the history. */
const SPOILING = ['input_refused', 'context_too_long'];

export function isSpoiled(ending: Ending | undefined): boolean {
  return isRefusal(ending) || (ending?.status === 'failed' && SPOILING.includes(ending.error.code));
}

/** A model that has declined a turn goes on declining for as long as the turn is in its prompt. */
function isRefusal(ending: Ending | undefined): boolean {
  return ending?.status === 'succeeded' && ending.stopReason === 'refusal';
}

/** How the history ends without the run: at `headId`, after adding `notes`. */
export function withdrawal(
  claim: Claim,
  ending: Ending,
  history: readonly Message[],
  baseId: string | null,
): { headId: string | null; notes: Message[] } {
  const before = history.slice(0, history.findIndex(({ id }) => id === baseId) + 1);
  const unanswered = before.slice(before.findLastIndex(({ role, summary }) => role !== 'user' || summary) + 1);
  // The cause may be an input whose run failed before the model saw it. A model can also decline a note, such as
  // another person's message.
  const isSuspect = (message: Message): boolean => isRefusal(ending) || isInput(message);
  const first = unanswered.find(isSuspect);
  const kept = first ? unanswered.slice(unanswered.indexOf(first)).filter((message) => !isSuspect(message)) : [];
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
  return [{ runId, role: 'user', authorId: actor.userId, content: [{ type: 'note', text, ...combined(calls) }] }];
}

/** A withdrawn run that used tools leaves a note in the history. For such notes among `links`, gives the ids of the runs' messages. */
export async function withdrawnBehind(db: Db, sessionId: string, links: Link[]): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(sql`
    select id from messages where session_id = ${sessionId} and run_id in (
      select id from runs where id = any(${links.flatMap(({ runId }) => runId ?? [])})
        and (stop_reason = 'refusal' or error ->> 'code' = any(${SPOILING})))`);
  return rows.map(({ id }) => id);
}
