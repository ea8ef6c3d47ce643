import type { RunEvent } from '../../core/runs/stream/events.ts';
import type { Words } from '../../core/words/index.ts';

/** What a run has said so far, and what it is busy with. */
export class RunView {
  /** Messages that have ended, which a `text-reset` leaves alone. */
  readonly #said: string[] = [];
  #saying = '';
  readonly #tools = new Map<string, string>();
  #retrying = false;

  constructor(private readonly words: Words) {}

  apply(event: RunEvent): void {
    this.#retrying = event.type === 'notice' && event.data.code === 'retrying';
    if (event.type === 'text-delta') this.#saying += event.data.text;
    if (event.type === 'text-reset') this.#saying = '';
    if (event.type === 'question') {
      // What was said so far is sent with the question.
      this.#said.length = 0;
      this.#tools.clear();
    }
    if (event.type === 'tool-result') this.#tools.delete(event.data.id);
    if (event.type === 'tool-call') {
      this.#said.push(this.#saying);
      this.#saying = '';
      this.#tools.set(event.data.id, event.data.name);
    }
  }

  /** How much has been said, blanks included. */
  get length(): number {
    return this.#said.reduce((sum, text) => sum + text.length, this.#saying.length);
  }

  /** Empty while there is nothing to show. */
  get markdown(): string {
    const activity = this.#activity();
    return [...this.#said, this.#saying, activity ? `*${activity}*` : ''].filter((text) => text.trim()).join('\n\n');
  }

  #activity(): string | undefined {
    if (this.#retrying) return this.words.answers.retrying;
    const [tool] = this.#tools.values();
    return tool && this.words.answers.usingTool(tool.replace(/[^\p{L}\p{N}]+/gu, ' ').trim());
  }
}
