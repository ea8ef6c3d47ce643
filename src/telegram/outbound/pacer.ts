/** A message waits in the outbox; a preview may be skipped. */
export type Priority = 'message' | 'preview';

/** Allows a short burst of calls, then one every `intervalMs`. Previews leave the last call of a burst to messages. */
export class Pacer {
  /** When the whole burst is available again. */
  #restedAt = 0;
  readonly #heldUntil: Record<Priority, number> = { message: 0, preview: 0 };

  constructor(
    private readonly burst: number,
    private readonly intervalMs: number,
  ) {}

  /** The earliest time for the next call. */
  nextAt(priority: Priority): number {
    const spare = this.burst - (priority === 'message' ? 1 : 2);
    return Math.max(this.#restedAt - spare * this.intervalMs, this.#heldUntil.message, this.#heldUntil[priority]);
  }

  count(now: number): void {
    this.#restedAt = Math.max(this.#restedAt, now) + this.intervalMs;
  }

  /** Holding messages holds previews too, but not the other way round. */
  hold(priority: Priority, until: number): void {
    this.#heldUntil[priority] = Math.max(this.#heldUntil[priority], until);
  }
}
