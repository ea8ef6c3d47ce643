import type { RunEvent } from '../../core/runs/stream/events.ts';
import { HangoError } from '../../platform/errors.ts';

const BREAK = '\n\n';

/** A run's text for a client that cannot take any back. A retry can go on only by repeating all that was sent. */
export class AppendOnlyText {
  /** What the client has of the unfinished message. */
  #sent = '';
  /** The end of `#sent` that the latest try has yet to repeat. */
  #owed = '';
  #lead = '';

  /** What to send for `events`. Throws `answer_changed` when the client holds text that is no part of the answer. */
  add(events: readonly RunEvent[]): string {
    // Text that these same events take back has not reached the client, and never needs to.
    const kept: RunEvent[] = [];
    for (const event of events) {
      if (event.type === 'text-reset') kept.length = kept.findLastIndex(({ type }) => type === 'tool-call') + 1;
      kept.push(event);
    }
    return kept.map((event) => this.#addOne(event)).join('');
  }

  #addOne(event: RunEvent): string {
    if (event.type === 'text-reset') this.#owed = this.#sent;
    if (this.#owed && endsMessage(event)) throw answerChanged();
    if (event.type === 'tool-call' && this.#sent) [this.#sent, this.#lead] = ['', BREAK];
    if (event.type !== 'text-delta') return '';
    const repeated = event.data.text.slice(0, this.#owed.length);
    if (!this.#owed.startsWith(repeated)) throw answerChanged();
    this.#owed = this.#owed.slice(repeated.length);
    const fresh = event.data.text.slice(repeated.length);
    if (!fresh) return '';
    const text = this.#lead + fresh;
    [this.#sent, this.#lead] = [this.#sent + fresh, ''];
    return text;
  }
}

/** A failure and a refusal are left out: each tells the client in its own way that the text is no answer. */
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
