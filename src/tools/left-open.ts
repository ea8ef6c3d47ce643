import { z } from 'zod';
import { throughOutage } from '../db/database.ts';
import { loadCalls } from '../runs/calls.ts';
import type { Tool, ToolOutcome } from '../runs/tool.ts';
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
  if (name !== 'agent' || !answer) return refusal(NOT_RUN);
  return refusal(`${NOT_RUN} A subagent stops when the person is asked something, and what it had done stays done.
The last question was: ${answer.asked}
The person answered: ${answer.text}
A call that they allowed runs once you or a subagent make it with exactly those arguments.`);
}

/** Stands for the tool in the audit row and span of a call that does not run. */
function refused(name: string): Tool {
  return { name, description: '', input: z.never(), effect: 'none', run: async () => '' };
}
