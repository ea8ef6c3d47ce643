import { type Db, sql } from '../db/database.ts';
import { type Message, type ToolCallBlock, unansweredCalls } from '../sessions/message.ts';
import type { Claim } from './claim.ts';
import type { Answer, PendingQuestion } from './questions.ts';
import type { ToolResult } from './tool.ts';

export const INTERRUPTED: ToolResult = {
  text: 'The run ended before this call had a result. It may or may not have taken effect.',
  isError: true,
};
const UNANSWERED: ToolResult = { text: 'The person did not answer, so this call did not run.', isError: true };

const STILL_OPEN: ToolResult = {
  text: 'The person has not answered yet. When they do, this goes on by itself elsewhere, so do not make the call again.',
  isError: true,
};

export interface Closing {
  call: ToolCallBlock;
  result: ToolResult;
}

/** Results for the calls that the run before left open, because it ended where no attempt could tidy up, or waits in another session. */
export async function closingResults(db: Db, claim: Claim, history: readonly Message[]): Promise<Closing[]> {
  const runId = history.at(-1)?.runId;
  const calls = runId === claim.id ? [] : unansweredCalls(history);
  if (calls.length === 0) return [];
  const [run] = await db.rows<{ question: PendingQuestion | null; answer: Answer | null; ended: boolean }>(
    sql`select question, answer, finished_at is not null as ended from runs where id = ${runId}`,
  );
  function resultOf({ id }: ToolCallBlock): ToolResult {
    if (run && !run.ended) return STILL_OPEN;
    if (run?.question?.call_id === id) return UNANSWERED;
    if (run?.answer?.callId !== id) return INTERRUPTED;
    return { ...INTERRUPTED, text: `${INTERRUPTED.text} The person had answered: ${run.answer.text}` };
  }
  return calls.map((call) => ({ call, result: resultOf(call) }));
}
