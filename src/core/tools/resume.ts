import { type Db, sql, throughOutage } from '../../platform/db/database.ts';
import { type Message, type ToolCallBlock, unansweredCalls } from '../sessions/message.ts';
import type { Claim } from '../runs/queue/claim.ts';
import type { Answer, PendingQuestion } from '../runs/queue/questions.ts';
import type { ToolResult, Tool, ToolOutcome } from './tool.ts';
import { z } from 'zod';
import { NATIVE_TOOLS } from '../../runtimes/claude-cli/native/tools.ts';
import { loadCalls } from './calls.ts';
import { INFLUENCED, OUTSIDE } from '../sessions/provenance.ts';
import { denial, isApproval } from './approval.ts';
import { audit, type Request, refusal, telemetry } from './chain.ts';
import { outcomeOf } from './idempotency.ts';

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


const APPROVED =
  'The person has allowed this call, but it has not run yet. Make it again now, with exactly the same arguments.';
const NOT_RUN = 'The turn was interrupted before this call had finished. Make it again if you still need it.';

/** Answers a native call that an earlier attempt left open. Only Claude Code can run one, so the model must ask anew. */
export async function settleNativeCall(name: string, call: Request): Promise<ToolOutcome> {
  const { db, run, signal } = call.context;
  const { answer } = run;
  const answered = answer?.fingerprint === call.fingerprint;
  if (answered && !isApproval(answer.text))
    return telemetry(audit(async () => denial(answer.text)))({ ...call, tool: refused(name) });

  const stored = await throughOutage(signal, () => loadCalls(db, run.id));
  const own = stored.find(({ callId }) => callId === call.id || (answered && callId === answer.callId));
  if (own) return outcomeOf(own);
  if (answered) return { text: APPROVED, isError: false };
  if (name === 'agent') return { ...refusal(answer ? stoppedSubagent(answer) : NOT_RUN), ...INFLUENCED };
  // Claude Code may hold a page that did not reach the log.
  return { ...refusal(NOT_RUN), ...(NATIVE_TOOLS.get(name)?.kind === 'network' && OUTSIDE) };
}

function stoppedSubagent({ asked, text }: Answer): string {
  return `${NOT_RUN} A subagent stops when the person is asked something, and what it had done stays done.
The last question was: ${asked}
The person answered: ${text}
A call that they allowed runs once you or a subagent make it with exactly those arguments.`;
}

/** Stands for the tool in the audit row and span of a call that does not run. */
function refused(name: string): Tool {
  return { name, description: '', input: z.never(), effect: 'none', run: async () => '' };
}
