import type { Generation, Turn } from '../../core/runs/runtime.ts';
import type { Block } from '../../core/sessions/message.ts';
import type { ProviderFailure } from '../provider-errors.ts';

/** Answers one model call. It waits out no outage, and returns an abort as a failure like any other. */
export type Provider = (call: ModelCall) => Promise<Reply>;

export interface ModelCall extends Pick<Turn, 'runId' | 'history' | 'signal' | 'readAttachment'> {
  model: string;
  system: string;
  tools: Turn['tools']['specs'];
  onText(delta: string): void;
  /** Takes back the text of this call so far. */
  onTextReset(): void;
}

export type Usage = Pick<Generation, 'model' | 'tokens' | 'firstTokenAt'>;

export interface Answer {
  usage: Usage;
  /** Without calls whose arguments are incomplete. */
  content: Block[];
  /** In the words of the Anthropic API, into which other providers translate. */
  stopReason: string;
  /** Why the model refused, when it says so. */
  explanation?: string;
}

export interface Mishap {
  /** Set when the response had begun, and so is billed. */
  usage?: Usage;
  failure: ProviderFailure;
  /** Set when another try may succeed: the least time to wait. */
  retryAfterMs?: number;
  /** With that: the cause, as a sentence. */
  trouble?: string;
}

export type Reply = Answer | Mishap;

/** `cause` completes the sentence "The model provider …". */
export function unavailable(cause: string): Mishap {
  const trouble = `The model provider ${cause}.`;
  const message = `${trouble} Try again in a few minutes; if it lasts, check the provider's base URL, that it is up, and the network.`;
  return { failure: { code: 'provider_unavailable', message }, retryAfterMs: 0, trouble };
}
