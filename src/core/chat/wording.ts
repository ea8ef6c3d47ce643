// What a chat is shown of a run, whatever the channel: a preview while it runs, and hango's remark when it ends.

import { timeFor } from '../../platform/languages.ts';
import type { ChatText, Delivery, Payload } from '../outbox/outbox.ts';
import type { RunEvent } from '../runs/stream/events.ts';
import { explain, type Words, wordsIn } from '../words/index.ts';
import { questionText } from './questions.ts';

/** Follows a run's events, and knows what the run has said so far and what it is busy with. */
export class RunPreview {
  /** The model's messages that have ended, which a `text-reset` leaves alone. */
  readonly #finished: string[] = [];
  #current = '';
  /** The names of the tools that are running, by call id. */
  readonly #tools = new Map<string, string>();
  #retrying = false;

  constructor(private readonly words: Words) {}

  apply(event: RunEvent): void {
    this.#retrying = event.type === 'notice' && event.data.code === 'retrying';
    if (event.type === 'text-delta') this.#current += event.data.text;
    if (event.type === 'text-reset') this.#current = '';
    if (event.type === 'question') {
      // What was said so far is delivered with the question, so the preview starts again.
      this.#finished.length = 0;
      this.#tools.clear();
    }
    if (event.type === 'tool-result') this.#tools.delete(event.data.id);
    if (event.type === 'tool-call') {
      this.#finished.push(this.#current);
      this.#current = '';
      this.#tools.set(event.data.id, event.data.name);
    }
  }

  /** How many characters the model has written, blanks included. */
  get length(): number {
    return this.#finished.reduce((sum, text) => sum + text.length, this.#current.length);
  }

  /** Empty while there is nothing to show. */
  get markdown(): string {
    const { retrying, usingTool } = this.words.answers;
    const [tool] = this.#tools.values();
    const activity = this.#retrying ? retrying : tool && usingTool(tool.replace(/[^\p{L}\p{N}]+/gu, ' ').trim());
    return [...this.#finished, this.#current, activity && `*${activity}*`].filter((text) => text?.trim()).join('\n\n');
  }
}

/**
 * hango's own words in a delivery, which follow the model's output. `hasOutput` says whether the channel has any of
 * that output to show, and `hasPreview` whether a message in the chat still shows the run's preview.
 */
export function hangosWordsIn(delivery: Delivery, hasOutput: boolean, hasPreview: boolean): ChatText | undefined {
  const { payload } = delivery;
  const words = wordsIn(delivery.language);
  if (payload.type === 'text') return payload;
  if (payload.type === 'file') return undefined;
  if (payload.type === 'question') return questionText(payload.question, words);
  const remark = remarkOn(payload, delivery, words);
  if (payload.text) return { text: [payload.text, words.answers.couldNotRun, remark].join('\n') };
  // The answer to the correction follows a steered run, so it needs words only to replace a leftover preview.
  if (payload.stop_reason === 'steered' && (hasOutput || !hasPreview)) return undefined;
  if (remark) return { text: remark };
  if (hasOutput) return undefined;
  return { text: payload.kind === 'compaction' ? words.answers.compacted : words.answers.empty };
}

/** Why the answer is missing or incomplete, if it is. */
function remarkOn(run: Extract<Payload, { type: 'answer' }>, reader: Delivery, words: Words): string | undefined {
  const { stopped, cutShort, tooManySteps, declined, resetsAt } = words.answers;
  if (run.status === 'cancelled') return stopped;
  if (run.status === 'succeeded')
    return { max_tokens: cutShort, max_iterations: tooManySteps, refusal: declined }[run.stop_reason ?? ''];
  const explanation = explain(words, run.error?.code ?? 'internal_error');
  const time = run.error?.resets_at;
  return time ? `${explanation} ${resetsAt(timeFor(reader, new Date(time)))}` : explanation;
}
