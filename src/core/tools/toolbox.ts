import { type Db, sql, throughOutage } from '../../platform/db/database.ts';
import { cleanValue } from '../../platform/text/text.ts';
import type { Claim } from '../runs/queue/claim.ts';
import type { AttemptScope } from '../runs/worker/attempt.ts';
import { callsOf, type Message, openCalls, type ToolCallBlock } from '../sessions/message.ts';
import { chain } from './chain.ts';
import { fingerprintOf, loadCalls } from './idempotency.ts';
import { decide, type OtherRun, type StoredCall } from './resume.ts';
import type { CatalogEntry, ClosedCall, Tool, Toolbox, ToolOutcome } from './tool.ts';

/** Gives one attempt its tools. Each call is decided on (see `decide`), and then goes through the chain. */
export async function openToolbox(entries: readonly CatalogEntry[], scope: AttemptScope): Promise<Toolbox> {
  const { services, claim, recorder, signal, lane } = scope;
  const { answer, wasEverInterrupted, isModelUpToDate } = claim;
  const offered = new Map(entries.map(({ tool }) => [tool.name, tool]));
  const stored = claim.attempt === 1 ? [] : await throughOutage(signal, () => loadCalls(services.db, claim.id));
  const replayedAs = new Map<StoredCall, string>();
  const handle = chain();
  let isAnswerTaken = false;

  /** A runtime drops its native calls when the run pauses, and its subagents' calls are in no history. */
  function wasAskingCallDropped(isNative: boolean): boolean {
    return (
      isNative || !recorder.history.some(({ content }) => callsOf(content).some(({ id }) => id === answer?.callId))
    );
  }

  async function call(block: ToolCallBlock, native?: Tool): Promise<ToolOutcome> {
    const { id, name, input } = cleanValue(block);
    const fingerprint = fingerprintOf({ name, input });
    const tool = native ?? offered.get(name);
    // A call of a native tool that comes without `native` is not from the runtime, but from the history.
    const resultIfCutOff = native ? undefined : lane.resultOfCutOff?.(name, claim);
    const isAnswerUnused =
      answer?.fingerprint === fingerprint && !isAnswerTaken && wasAskingCallDropped(native !== undefined);
    const past = {
      state: 'running',
      stored,
      replayedAs,
      answer,
      isAnswerUnused,
      wasEverInterrupted,
      isModelUpToDate,
    } as const;
    const decision = decide({ id, fingerprint, tool, resultIfCutOff }, past);
    isAnswerTaken ||= isAnswerUnused && !resultIfCutOff;
    if (decision.action === 'replay' && decision.twin) replayedAs.set(decision.twin, decision.id);
    // Nothing is done with a call that was cut off, so it needs no audit row.
    if (resultIfCutOff && decision.action === 'replay') return decision.result;
    const known = {
      id: decision.id,
      name: tool || resultIfCutOff ? name : 'unknown',
      fingerprint,
      tool,
      input,
      decision,
    };
    return handle({ ...scope, ...known, offered, influenced: recorder.wasInfluenced(id) });
  }

  return { specs: entries.map(({ spec }) => spec), call };
}

/** Results for the calls that another run left open, because it ended with no attempt to tidy up, or waits in another session. */
export async function closeLeftOpen(db: Db, claim: Claim, history: readonly Message[]): Promise<ClosedCall[]> {
  const runId = history.at(-1)?.runId;
  const calls = runId === claim.id ? [] : openCalls(history);
  if (calls.length === 0) return [];
  const [run = { state: 'ended', answer: null, askingCallId: null }] = await db.rows<OtherRun>(sql`
    select case when finished_at is null then 'waiting' else 'ended' end as state, answer,
      question ->> 'call_id' as "askingCallId"
    from runs where id = ${runId}`);
  return calls.flatMap((call) => {
    const decision = decide({ id: call.id, fingerprint: fingerprintOf(call) }, run);
    return decision.action === 'run' ? [] : { call, result: decision.result };
  });
}
