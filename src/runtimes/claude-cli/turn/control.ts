import type { Outcome } from '../../../core/runs/runtime.ts';
import type { Failure } from '../../../platform/errors.ts';
import { cliError } from '../failures.ts';

/** Holds a turn's outcome: the first one that is given counts. Ends the turn itself on an abort, or if the CLI stays silent. */
export class TurnControl {
  outcome: Outcome | undefined;
  /** Called as soon as the outcome is set, before anything that awaits `ended` goes on. */
  onEnd: (() => void) | undefined;
  #resolve: (outcome: Outcome) => void = () => {};
  readonly ended = new Promise<Outcome>((resolve) => {
    this.#resolve = resolve;
  });
  #watchdog: NodeJS.Timeout;
  #silenceDeadline = 0;
  #busy = 0;

  constructor(
    private readonly signal: AbortSignal,
    private readonly silenceMs: number,
  ) {
    this.keepAlive();
    this.#watchdog = setTimeout(this.#checkSilence, silenceMs);
    if (signal.aborted) this.#abort();
    else signal.addEventListener('abort', this.#abort);
  }

  end(outcome: Outcome): void {
    if (this.outcome) return;
    this.outcome = outcome;
    clearTimeout(this.#watchdog);
    this.signal.removeEventListener('abort', this.#abort);
    this.#resolve(outcome);
    this.onEnd?.();
  }

  /** Does nothing without an error, so that the result of a check can be passed straight in. */
  fail(error: Failure | null): void {
    if (error) this.end({ status: 'failed', error });
  }

  /** Gives what `work` gives, or throws `TurnEndedError` as soon as the turn has an outcome. */
  async race<T>(work: Promise<T>): Promise<T> {
    await Promise.race([work, this.ended]);
    if (this.outcome) throw new TurnEndedError();
    return work;
  }

  /** Restarts the silence timeout. `waitMs` is a pause that the CLI has announced. */
  keepAlive(waitMs = 0): void {
    this.#silenceDeadline = Math.max(this.#silenceDeadline, performance.now() + waitMs + this.silenceMs);
  }

  /** Suspends the silence timeout during `work`, which the CLI is waiting for. */
  whileBusy<T>(work: Promise<T>): Promise<T> {
    this.#busy++;
    return work.finally(() => {
      this.#busy--;
      this.keepAlive();
    });
  }

  readonly #abort = (): void => this.end({ status: 'interrupted' });

  readonly #checkSilence = (): void => {
    const left = this.#busy > 0 ? this.silenceMs : this.#silenceDeadline - performance.now();
    if (left > 0) this.#watchdog = setTimeout(this.#checkSilence, Math.min(left, this.silenceMs));
    else this.fail(cliError('cli_silent'));
  };
}

export class TurnEndedError extends Error {}
