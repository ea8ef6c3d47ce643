import type { Actor } from '../accounts/actor.ts';
import { deliver } from '../outbox/outbox.ts';
import type { AttemptScope } from '../runs/worker/attempt.ts';
import { INFLUENCED } from '../sessions/provenance.ts';
import { disclosedByOpening, givenAddressesIn } from './given-addresses.ts';
import { arePersonsOwnWords } from './own-words.ts';
import type { Decision } from './resume.ts';
import type { Suspension, Tool, ToolContext, ToolOutcome } from './tool.ts';

/** A call on its way through the chain. */
export interface Invocation<T = Tool> extends AttemptScope {
  /** The id under which it is stored. */
  id: string;
  fingerprint: string;
  /** For audit rows, spans and metrics. A name that the model made up is content, so there it is `unknown`. */
  name: string;
  tool: T;
  input: unknown;
  decision: Decision;
  /** Whether anyone but hango and the person could have steered the model in this call. */
  influenced: boolean;
  /** The agent's tools. */
  offered: ReadonlyMap<string, Tool>;
}

/** One step of the chain. Each step gets the next one, and decides whether to call it. */
export type Handler<T = Tool> = (call: Invocation<T>) => Promise<ToolOutcome>;

/** The person whose data the call may touch. In a sandbox, that is in its scratch space. */
export function actorOf({ claim: { actor, sandboxId } }: Invocation): Actor {
  return { ...actor, spaceId: sandboxId ?? actor.spaceId };
}

/** The person's answer, if it is to this question about this very call. */
export function answerTo({ id, fingerprint, claim: { answer } }: Invocation, question: string): string | undefined {
  return answer?.callId === id && answer.fingerprint === fingerprint && answer.asked === question
    ? answer.text
    : undefined;
}

/** Records what the call waits for. If several calls ask questions, the person gets the first. */
export function suspend({ id, fingerprint, claim, recorder }: Invocation, { waitsFor }: Suspension): 'suspended' {
  // Otherwise the run would be resumed at once, over and over.
  if ('runId' in waitsFor && claim.awaitedRuns?.includes(waitsFor.runId))
    throw new Error('a tool waits again for a run that has ended');
  if ('runId' in waitsFor) recorder.awaitedRuns.push(waitsFor.runId);
  else recorder.question ??= { ...waitsFor.question, call_id: id, fingerprint };
  return 'suspended';
}

/** The part of a call that its tool may see. */
export function contextOf(call: Invocation): ToolContext {
  const { services, claim, recorder, signal } = call;
  const prompt = { db: services.db, run: claim, history: recorder.history };
  return {
    db: services.db,
    actor: actorOf(call),
    run: claim,
    signal,
    callKey: `${call.fingerprint} ${call.id}`,
    answerTo: ({ text }) => answerTo(call, text),
    bill: (modelCall) => recorder.generation({ ...modelCall, content: null }),
    async marksFor(text) {
      const mayBeSteered = call.influenced && !arePersonsOwnWords(text, claim, recorder.history);
      return mayBeSteered ? { ...INFLUENCED, addresses: await givenAddressesIn(text, prompt) } : {};
    },
    disclosedByOpening: (url) => disclosedByOpening(url, prompt),
    async sendReceipt(heading, words) {
      // A chat shows no tool calls, so there the person always gets one. An API client sees the call itself.
      if (claim.sandboxId || !(claim.chatId || call.influenced)) return;
      const to = { userId: claim.actor.userId, chatId: claim.chatId };
      await deliver(services, to, { type: 'text', text: `${heading}\n${words}` });
    },
  };
}
