import { z } from 'zod';
import { NATIVE_TOOLS } from '../agents/native-tools.ts';
import { throughOutage } from '../db/database.ts';
import { loadCalls } from '../runs/calls.ts';
import type { Answer } from '../runs/questions.ts';
import type { Tool, ToolOutcome } from '../runs/tool.ts';
import { INFLUENCED, OUTSIDE } from '../sessions/provenance.ts';
import { denial, isApproval } from './chain/approval.ts';
import { audit } from './chain/audit.ts';
import { outcomeOf } from './chain/idempotency.ts';
import { type Request, refusal } from './chain/middleware.ts';
import { telemetry } from './chain/telemetry.ts';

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
