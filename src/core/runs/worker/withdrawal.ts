import { type Db, sql } from '../../../platform/db/database.ts';
import { newId } from '../../../platform/ids.ts';
import type { PathEntry } from '../../sessions/history.ts';
import { callsOf, type Message } from '../../sessions/message.ts';
import { combined } from '../../sessions/provenance.ts';
import type { Claim } from '../queue/claim.ts';
import type { Ending } from './commit.ts';

// A message that the model refuses would fail every later run too, so such a run is withdrawn: the session's head
// moves back to before it. Its messages stay in the table.

const WITHDRAWING_CODES = ['input_refused', 'context_too_long'];

export function mustWithdraw(ending: Ending | undefined): boolean {
  return isRefusal(ending) || (ending?.status === 'failed' && WITHDRAWING_CODES.includes(ending.error.code));
}

/** A model that has declined a turn goes on declining for as long as the turn is in its prompt. */
function isRefusal(ending: Ending | undefined): boolean {
  return ending?.status === 'succeeded' && ending.stopReason === 'refusal';
}

/** The history without the run: the `notes` to add in place of what is taken out, and the session's new head. */
export function withdrawal(
  claim: Claim,
  ending: Ending,
  history: readonly Message[],
  baseId: string | null,
): { headId: string | null; notes: Message[] } {
  const before = history.slice(0, history.findIndex(({ id }) => id === baseId) + 1);
  const unanswered = before.slice(before.findLastIndex(({ role, summary }) => role !== 'user' || summary) + 1);
  // Messages just before the run may be new to the model too, because their own run failed early. Any of them could
  // be the cause, so they go as well. Notes stay, unless the model declined: it may have declined one of them.
  const mayBeTheCause = (message: Message): boolean => isRefusal(ending) || isInput(message);
  const first = unanswered.find(mayBeTheCause);
  const kept = first ? unanswered.slice(unanswered.indexOf(first)).filter((message) => !mayBeTheCause(message)) : [];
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

/**
 * A withdrawn run that used tools leaves only a note in the history. When a rewind takes that note back, the tools'
 * edits must be undone too, so this finds the withdrawn messages of each such note in `links`.
 */
export async function withdrawnMessageIds(db: Db, sessionId: string, links: PathEntry[]): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(sql`
    select id from messages where session_id = ${sessionId} and run_id in (
      select id from runs where id = any(${links.flatMap(({ runId }) => runId ?? [])})
        and (stop_reason = 'refusal' or error ->> 'code' = any(${WITHDRAWING_CODES})))`);
  return rows.map(({ id }) => id);
}
