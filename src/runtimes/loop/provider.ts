import { PAGE_SIZE } from '../../core/files/file.ts';
import type { Generation, Turn } from '../../core/runs/runtime.ts';
import { type Block, filesOf } from '../../core/sessions/message.ts';
import type { ProviderFailure } from '../provider-errors.ts';

/** Makes one model call. It does not wait out an outage, and it returns an abort as a failure like any other. */
export type Provider = (call: ProviderCall) => Promise<ProviderResult>;
export type ProviderResult = ModelResponse | FailedCall;

export interface ProviderCall extends Pick<Turn, 'runId' | 'history' | 'signal' | 'viewFiles'> {
  model: string;
  system: string;
  tools: Turn['tools']['specs'];
  onText(delta: string): void;
  /** Withdraws the text that this call has streamed so far. */
  onTextReset(): void;
}

export type CallUsage = Pick<Generation, 'model' | 'tokens' | 'firstTokenAt'>;

export interface ModelResponse {
  usage: CallUsage;
  /** Tool calls whose arguments are incomplete are left out. */
  content: Block[];
  /** One of the Anthropic API's stop reasons, into which other providers translate theirs. */
  stopReason: string;
  /** Why the model refused, when it says so. */
  explanation?: string;
}

export interface FailedCall {
  /** Set when the response had begun, and so is billed. */
  usage?: CallUsage;
  failure: ProviderFailure;
  /** Set when a retry may succeed: the least time to wait before it. */
  retryAfterMs?: number;
  /** Set with `retryAfterMs`: a sentence that tells the person why the call is retried. */
  retryReason?: string;
}

/** A failure that is worth a retry. `cause` completes the sentence "The model provider …". */
export function unavailable(cause: string): FailedCall {
  const retryReason = `The model provider ${cause}.`;
  const message = `${retryReason} Try again in a few minutes; if it lasts, check the provider's base URL, that it is up, and the network.`;
  return { failure: { code: 'provider_unavailable', message }, retryAfterMs: 0, retryReason };
}

export const CHARACTERS_PER_TOKEN = 4;
/** About a picture, or a page of a PDF. The provider's next count corrects it. */
const TOKENS_PER_FILE = 1600;

/** For content that no provider has counted. */
export function estimateTokens(content: readonly Block[]): number {
  let tokens = 0;
  for (const part of content) if ('text' in part) tokens += part.text.length / CHARACTERS_PER_TOKEN;
  for (const { media_type, size } of filesOf(content)) {
    const characters = size <= 2 * PAGE_SIZE ? size : PAGE_SIZE;
    tokens += media_type.startsWith('text/') ? characters / CHARACTERS_PER_TOKEN : TOKENS_PER_FILE;
  }
  return tokens;
}
