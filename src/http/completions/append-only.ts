import type { RunEvent } from '../../core/runs/stream/events.ts';
import { HangoError } from '../../platform/errors.ts';

/**
 * Turns a run's events into text for a client that has no `text-reset`. When a model call is retried, the stream can
 * go on only if the new try begins with exactly the text that the client already has.
 */
export class AppendOnlyText {
  /** The part of the current message that the client has received. */
  #sent = '';
  /** After a retry: the end of `#sent` that the new try has not repeated yet. */
  #toRepeat = '';
  /** Goes before the next text: a blank line if that starts a new message. */
  #separator = '';

  /** What to send for `events`. Throws `answer_changed` when the client holds text that is no part of the answer. */
  add(events: readonly RunEvent[]): string {
    // Drop text that a reset in the same batch discards, since the client has not seen it yet.
    const kept: RunEvent[] = [];
    for (const event of events) {
      if (event.type === 'text-reset') kept.length = kept.findLastIndex(({ type }) => type === 'tool-call') + 1;
      kept.push(event);
    }
    return kept.map((event) => this.#addOne(event)).join('');
  }

  #addOne(event: RunEvent): string {
    if (event.type === 'text-reset') this.#toRepeat = this.#sent;
    if (this.#toRepeat && endsMessage(event)) throw answerChanged();
    if (event.type === 'tool-call' && this.#sent) [this.#sent, this.#separator] = ['', '\n\n'];
    if (event.type !== 'text-delta') return '';
    const repeated = event.data.text.slice(0, this.#toRepeat.length);
    if (!this.#toRepeat.startsWith(repeated)) throw answerChanged();
    this.#toRepeat = this.#toRepeat.slice(repeated.length);
    const fresh = event.data.text.slice(repeated.length);
    if (!fresh) return '';
    const text = this.#separator + fresh;
    [this.#sent, this.#separator] = [this.#sent + fresh, ''];
    return text;
  }
}

/** A failed or refused run does not count: its error or `finish_reason` already tells the client to discard the text. */
function endsMessage({ type, data }: RunEvent): boolean {
  return (
    type === 'tool-call' || (type === 'run-finished' && data.status === 'succeeded' && data.stop_reason !== 'refusal')
  );
}

function answerChanged(): HangoError {
  const message =
    'The answer broke off, and the next try was worded differently. Discard the text so far, and send the request again.';
  return new HangoError('answer_changed', message, 502);
}
