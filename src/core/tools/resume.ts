import type { Claim } from '../runs/queue/claim.ts';
import type { QuestionAnswer } from '../runs/queue/waiting.ts';
import { RUN_ENDED } from '../runs/worker/tool-calls.ts';
import { marksOf } from '../sessions/provenance.ts';
import { readApproval } from '../words/index.ts';
import { errorResult, type Tool, type ToolResult } from './tool.ts';

// After a crash, a question or a task, a run goes on in a new attempt, which may meet calls that were made before.
// `decide` is the one place that says what each of them does. It reads nothing and writes nothing. The chain acts on
// its decision: `policy` returns a denial, and `idempotency` a replay, once `approval` has let the call through.

export interface StoredCall {
  callId: string;
  fingerprint: string;
  /** Null for a call that has started, and whose outcome is not known. */
  result: ToolResult | null;
}

export interface Call {
  id: string;
  fingerprint: string;
  /** Undefined if the agent has no such tool. */
  tool?: Pick<Tool, 'effect' | 'asks' | 'native'> | undefined;
  /**
   * Only the runtime can run a native tool, when the model asks for it. So a native call that an earlier attempt left
   * open, by a crash or by waiting for approval, cannot run now. This is its result if nothing more is known of it.
   */
  resultIfCutOff?: ToolResult | undefined;
}

/** What is known of the run that made the call. */
export type Past = PresentRun | OtherRun;

/** The run that is being executed. */
export interface PresentRun extends Pick<Claim, 'answer' | 'wasEverInterrupted' | 'isModelUpToDate'> {
  state: 'running';
  /** The calls of its earlier attempts, oldest first. */
  stored: readonly StoredCall[];
  /** The stored calls whose result this attempt has replayed under a new id, each with that id. */
  replayedAs: ReadonlyMap<StoredCall, string>;
  /** The call that `answer` is for was dropped when the run paused, and the model has not yet made it again. */
  isAnswerUnused: boolean;
}

/** An earlier run, whose unanswered calls end the history that the present one starts from. */
export interface OtherRun {
  state: 'waiting' | 'ended';
  answer: QuestionAnswer | null;
  /** The call whose question got no answer. */
  askingCallId: string | null;
}

/** `id` is the id under which the call is stored. A call that the model makes again can take over an earlier one. */
export type Decision = { id: string } & (
  | { action: 'run' }
  /** The call does not run, and gets `result`. `twin` is the equal call, under another id, that the result comes from. */
  | { action: 'replay'; result: ToolResult; twin?: StoredCall }
  /** The person has said no. */
  | { action: 'deny'; result: ToolResult }
);

const NO_REPLY = errorResult('The person did not answer, so this call did not run.');
const STILL_OPEN = errorResult(
  'The person has not answered yet. When they do, this goes on by itself elsewhere, so do not make the call again.',
);
const OUTCOME_LOST = errorResult(
  'The server was interrupted during this call, so it may or may not have taken effect. It was not repeated. Check, or ask the person, before you call it again.',
);
const APPROVED: ToolResult = {
  text: 'The person has allowed this call, but it has not run yet. Make it again now, with exactly the same arguments.',
  isError: false,
};
const NOT_REPEATED =
  'You made this call before the interruption, so it was not repeated. Make it once more if you do want it run again.';

export function decide(call: Call, past: Past): Decision {
  if (past.state !== 'running') return { id: call.id, action: 'replay', result: resultInOtherRun(call, past) };
  const answer = past.answer?.fingerprint === call.fingerprint ? past.answer : null;
  if (call.resultIfCutOff) return decideCutOff(call.id, call.resultIfCutOff, answer, past.stored);

  // The model has made the call that it was asked about again, so this one takes over its id and with it the answer.
  const id = answer && past.isAnswerUnused ? answer.callId : call.id;
  const { tool } = call;
  if (!tool) return { id, action: 'run' };
  // A no stands, even if the call would by now need no approval.
  if (answer?.callId === id && !tool.asks && readApproval(answer.text) === 'no') return denial(id, answer);

  const equal = past.stored.filter(({ fingerprint }) => fingerprint === call.fingerprint);
  const sameId = equal.find(({ callId }) => callId === id);
  if (sameId) return { id, action: 'replay', result: tool.native ? asOld(sameId) : outcomeOf(sameId) };
  return decideNewId(id, tool, equal, past);
}

/** `answer` is the person's to a call with the same arguments, if there is one. */
function decideCutOff(
  id: string,
  byDefault: ToolResult,
  answer: QuestionAnswer | null,
  stored: readonly StoredCall[],
): Decision {
  if (answer && readApproval(answer.text) === 'no') return denial(id, answer);
  const started = stored.find(({ callId }) => callId === id || callId === answer?.callId);
  return { id, action: 'replay', result: started ? outcomeOf(started) : answer ? APPROVED : byDefault };
}

/** A call under a new id runs, unless it repeats one of the `equal` stored calls because the model has lost track. */
function decideNewId(id: string, tool: NonNullable<Call['tool']>, equal: StoredCall[], past: PresentRun): Decision {
  // A model can lose track in an interruption, and a runtime's subagent in any wait. A call just approved is meant.
  const mayHaveLostTrack = (past.wasEverInterrupted || tool.native) && past.answer?.callId !== id;
  // A read or a question runs again, since its old result may be stale.
  if (!mayHaveLostTrack || tool.effect === 'none' || tool.asks) return { id, action: 'run' };

  // Each stored call is replayed under one new id only, so a second repeat runs.
  const isFree = (call: StoredCall): boolean => !past.replayedAs.has(call) || past.replayedAs.get(call) === id;
  // A call that failed may be tried again, but a native command that failed may have done part of its work.
  const twin = equal.find((call) => isFree(call) && (tool.native || !call.result?.isError));
  if (!twin) return { id, action: 'run' };
  if (tool.native || past.isModelUpToDate) return { id, action: 'replay', twin, result: asOld(twin) };
  // After "light on" and "light off", another "light on" may be meant after all, so the result says that it is old.
  const result = outcomeOf(twin);
  const mayBeUndone = twin.result && past.stored.at(-1)?.fingerprint !== twin.fingerprint;
  return {
    id,
    action: 'replay',
    twin,
    result: mayBeUndone ? { ...result, text: `${result.text}\n[${NOT_REPEATED}]` } : result,
  };
}

function denial(id: string, { text }: QuestionAnswer): Decision {
  return {
    id,
    action: 'deny',
    result: errorResult(`The person did not allow this call, so it did not run. They said: ${text}`),
  };
}

function resultInOtherRun({ id }: Call, { state, answer, askingCallId }: OtherRun): ToolResult {
  if (state === 'waiting') return STILL_OPEN;
  if (askingCallId === id) return NO_REPLY;
  return answer?.callId === id ? errorResult(`${RUN_ENDED.text} The person had answered: ${answer.text}`) : RUN_ENDED;
}

export function outcomeOf({ result }: StoredCall): ToolResult {
  return result ?? OUTCOME_LOST;
}

/** For a repeat that is likely on purpose: the model is told that the result is old, and how to run the call after all. */
function asOld({ result }: StoredCall): ToolResult {
  return result
    ? { ...errorResult(`${NOT_REPEATED} Its result was:\n${result.text}`), ...marksOf(result) }
    : OUTCOME_LOST;
}
