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

export interface Closing {
  call: ToolCallBlock;
  result: ToolResult;
}

/** Results for the calls that the run before left open, having ended where no attempt could tidy up after it. */
export async function closingResults(db: Db, claim: Claim, history: readonly Message[]): Promise<Closing[]> {
  const runId = history.at(-1)?.runId;
  const calls = runId === claim.id ? [] : unansweredCalls(history);
  if (calls.length === 0) return [];
  const [run] = await db.rows<{ question: PendingQuestion | null; answer: Answer | null }>(
    sql`select question, answer from runs where id = ${runId}`,
  );
  function resultOf({ id }: ToolCallBlock): ToolResult {
    if (run?.question?.call_id === id) return UNANSWERED;
    if (run?.answer?.callId !== id) return INTERRUPTED;
    return { ...INTERRUPTED, text: `${INTERRUPTED.text} The person had answered: ${run.answer.text}` };
  }
  return calls.map((call) => ({ call, result: resultOf(call) }));
}
