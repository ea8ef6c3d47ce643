import type { Outcome } from '../../../core/runs/runtime.ts';
import { failed, failure } from '../failures.ts';

/** Decides how an attempt ends: the first outcome wins. It also watches the turn's signal and the CLI's silence. */
export class Halt {
  outcome: Outcome | undefined;
  readonly reached: Promise<Outcome>;
  /** Called at the moment of the decision, before anything that awaits it. */
  onReached: (() => void) | undefined;
  #resolve: (outcome: Outcome) => void = () => {};
  #watchdog: NodeJS.Timeout;
  #quietUntil = 0;
  #busy = 0;

  constructor(
    private readonly signal: AbortSignal,
    private readonly silenceMs: number,
  ) {
    this.reached = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.heard();
    this.#watchdog = setTimeout(this.#checkSilence, silenceMs);
    if (signal.aborted) this.#abort();
    else signal.addEventListener('abort', this.#abort);
  }

  with(outcome: Outcome): void {
    if (this.outcome) return;
    this.outcome = outcome;
    clearTimeout(this.#watchdog);
    this.signal.removeEventListener('abort', this.#abort);
    this.#resolve(outcome);
    this.onReached?.();
  }

  /** Gives what `work` gives, or throws `Halted` as soon as the outcome is decided. */
  async race<T>(work: Promise<T>): Promise<T> {
    await Promise.race([work, this.reached]);
    if (this.outcome) throw new Halted();
    return work;
  }

  /** The CLI has spoken, and may have announced a wait. */
  heard(waitMs = 0): void {
    this.#quietUntil = Math.max(this.#quietUntil, performance.now() + waitMs + this.silenceMs);
  }

  /** The CLI has nothing to say while it waits for `work`. */
  async whileBusy<T>(work: Promise<T>): Promise<T> {
    this.#busy++;
    try {
      return await work;
    } finally {
      this.#busy--;
      this.heard();
    }
  }

  readonly #abort = (): void => this.with({ status: 'interrupted' });

  readonly #checkSilence = (): void => {
    const left = this.#busy > 0 ? this.silenceMs : this.#quietUntil - performance.now();
    if (left > 0) this.#watchdog = setTimeout(this.#checkSilence, Math.min(left, this.silenceMs));
    else this.with(failed(failure('cli_silent')));
  };
}

export class Halted extends Error {}
