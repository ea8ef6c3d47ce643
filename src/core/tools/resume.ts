import type { Claim } from '../runs/queue/claim.ts';
import type { Answer } from '../runs/queue/waiting.ts';
import { INTERRUPTED } from '../runs/runtime.ts';
import { marksOf } from '../sessions/provenance.ts';
import { refusal, type Tool, type ToolResult } from './tool.ts';

// After a crash, a question or a task, a run goes on in a new attempt, which may meet calls that were made before.
// `decide` is the one place that says what each of them does. It reads nothing and writes nothing.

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
  /** Set for a native call from an earlier attempt, which only the model can start again: what it is told by default. */
  cutOff?: ToolResult | undefined;
}

/** What is known of the run that made the call. */
export type Past = PresentRun | OtherRun;

/** The run that is being executed. */
export interface PresentRun extends Pick<Claim, 'answer' | 'interrupted' | 'paused'> {
  state: 'running';
  /** The calls of its earlier attempts. */
  stored: readonly StoredCall[];
  /** The stored calls whose result this attempt has replayed under a new id, each with that id. */
  replayedAs: ReadonlyMap<StoredCall, string>;
  /** The call that `answer` is for was dropped when the run paused, and the model has not yet made it again. */
  isAnswerUnused: boolean;
}

/** An earlier run, whose unanswered calls end the history that the present one starts from. */
export interface OtherRun {
  state: 'waiting' | 'ended';
  answer: Answer | null;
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

const UNANSWERED = refusal('The person did not answer, so this call did not run.');
const STILL_OPEN = refusal(
  'The person has not answered yet. When they do, this goes on by itself elsewhere, so do not make the call again.',
);
const OUTCOME_LOST = refusal(
  'The server was interrupted during this call, so it may or may not have taken effect. It was not repeated. Check, or ask the person, before you call it again.',
);
const APPROVED: ToolResult = {
  text: 'The person has allowed this call, but it has not run yet. Make it again now, with exactly the same arguments.',
  isError: false,
};
const NOT_REPEATED =
  'You made this call before the interruption, so it was not repeated. Make it once more if you do want it run again. Its result was:';

export function decide(call: Call, past: Past): Decision {
  if (past.state !== 'running') return { id: call.id, action: 'replay', result: resultInOtherRun(call, past) };
  const { tool, cutOff, fingerprint } = call;
  const { answer, stored } = past;
  const isAsAsked = answer?.fingerprint === fingerprint;
  const id = isAsAsked && past.isAnswerUnused && !cutOff ? answer.callId : call.id;
  const isAnswered = isAsAsked && (answer.callId === id || cutOff !== undefined);

  // A no stands, even if the call would by now need no approval.
  if (isAnswered && (cutOff || (tool && !tool.asks)) && replyOf(answer.text) === 'no') {
    const result = refusal(`The person did not allow this call, so it did not run. They said: ${answer.text}`);
    return { id, action: 'deny', result };
  }
  if (cutOff) {
    const own = stored.find(({ callId }) => callId === id || (isAnswered && callId === answer.callId));
    return { id, action: 'replay', result: own ? outcomeOf(own) : isAnswered ? APPROVED : cutOff };
  }
  if (!tool) return { id, action: 'run' };

  const equal = stored.filter((each) => each.fingerprint === fingerprint);
  const same = equal.find(({ callId }) => callId === id);
  if (same) return { id, action: 'replay', result: tool.native ? asOld(same) : outcomeOf(same) };

  // A model that lost its context makes its calls again, under new ids. That happens after an interruption, and to a
  // runtime's subagents after any pause. Every other repeat is meant, and so is a call that was just approved.
  const mayBeRepeat = (past.interrupted || tool.native) && answer?.callId !== id;
  // A read or a question runs again, since its old result may be stale.
  if (!mayBeRepeat || tool.effect === 'none' || tool.asks) return { id, action: 'run' };
  // Each stored call stands for one repeat. One that failed had no effect, unless it is a native command.
  const twin = equal.find((each) => (past.replayedAs.get(each) ?? id) === id && (tool.native || !each.result?.isError));
  if (!twin) return { id, action: 'run' };
  return { id, action: 'replay', twin, result: tool.native || past.paused ? asOld(twin) : outcomeOf(twin) };
}

function resultInOtherRun({ id }: Call, { state, answer, askingCallId }: OtherRun): ToolResult {
  if (state === 'waiting') return STILL_OPEN;
  if (askingCallId === id) return UNANSWERED;
  return answer?.callId === id ? refusal(`${INTERRUPTED.text} The person had answered: ${answer.text}`) : INTERRUPTED;
}

export function outcomeOf({ result }: StoredCall): ToolResult {
  return result ?? OUTCOME_LOST;
}

/** Commands, and calls after a question, are often repeated on purpose, so the model is told that the result is old. */
function asOld({ result }: StoredCall): ToolResult {
  return result ? { ...refusal(`${NOT_REPEATED}\n${result.text}`), ...marksOf(result) } : OUTCOME_LOST;
}

/** In hango's languages. */
const YES = /^(y|yes|ok|okay|sure|allow|approve|có|co|vâng|dạ|ừ|đồng ý|dong y|được|duoc|cho phép|cho phep)[.!]?$/;
const ALWAYS = /^(always|always allow|luôn|luon|luôn cho phép|luon cho phep)[.!]?$/;

/** Reads an answer to an approval. Anything unclear is a no. In a group, the answer may name the bot. */
export function replyOf(answer: string): 'yes' | 'always' | 'no' {
  const plain = answer
    .normalize()
    .toLowerCase()
    .replace(/@\w+bot\b,?/, '')
    .trim();
  return YES.test(plain) ? 'yes' : ALWAYS.test(plain) ? 'always' : 'no';
}
