import type { RunEvent } from '../../runs/events.ts';

const BREAK = '\n\n';

/** A run's text for a client that cannot take any back. After a reset, what is said again the same is not sent twice. */
export class AppendOnlyText {
  /** Of the unfinished message: what the client has, and what the model has said in its latest try. */
  #sent = '';
  #said = '';
  #lead = '';

  /** What to send for `event`. */
  add(event: RunEvent): string {
    if (event.type === 'text-reset') this.#said = '';
    if (event.type === 'tool-call' && this.#sent) [this.#sent, this.#said, this.#lead] = ['', '', BREAK];
    if (event.type !== 'text-delta') return '';
    const inStep = this.#said.length === this.#sent.length;
    this.#said += event.data.text;
    if (!inStep && this.#sent.startsWith(this.#said)) return '';
    let text = this.#lead + event.data.text;
    if (!inStep) text = this.#said.startsWith(this.#sent) ? this.#said.slice(this.#sent.length) : BREAK + this.#said;
    [this.#sent, this.#lead] = [this.#said, ''];
    return text;
  }
}
