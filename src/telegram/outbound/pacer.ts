/** A message waits in the outbox; a preview may be skipped. */
export type Priority = 'message' | 'preview';

/** A call waits while there have been `calls` in the last `ms`: of any kind, or `only` of one. */
interface Limit {
  calls: number;
  ms: number;
  only?: Priority;
}

type Limits = Record<Priority, Limit[]>;

/**
 * Telegram allows about one message a second in a chat, 20 a minute in a group and 30 a second in all. Each window
 * is a little longer here, for calls that arrive closer together than they left. Previews stop short of the limit,
 * which keeps room for the answer.
 */
export const LIMITS = {
  // Drafts are not messages, and have no published limit.
  private: { message: [{ calls: 3, ms: 3100, only: 'message' }], preview: [{ calls: 6, ms: 3000 }] },
  group: {
    message: [
      { calls: 3, ms: 3100 },
      { calls: 20, ms: 61_000 },
    ],
    preview: [
      { calls: 2, ms: 3100 },
      { calls: 17, ms: 61_000 },
    ],
  },
  overall: { message: [{ calls: 30, ms: 1100 }], preview: [{ calls: 20, ms: 1100 }] },
} satisfies Record<string, Limits>;

const REMEMBERED_MS = 61_000;

/** Says when the next call may leave. */
export class Pacer {
  #recent: { at: number; priority: Priority }[] = [];
  readonly #heldUntil: Record<Priority, number> = { message: 0, preview: 0 };

  constructor(private readonly limits: Limits) {}

  nextAt(priority: Priority): number {
    const openings = this.limits[priority].map(({ calls, ms, only }) => {
      const counted = only ? this.#recent.filter((call) => call.priority === only) : this.#recent;
      return (counted.at(-calls)?.at ?? -Infinity) + ms;
    });
    return Math.max(...openings, this.#heldUntil.message, this.#heldUntil[priority]);
  }

  count(priority: Priority, now: number): void {
    this.#recent = [...this.#recent.filter(({ at }) => at > now - REMEMBERED_MS), { at: now, priority }];
  }

  /** Holding messages holds previews too, but not the other way round. */
  hold(priority: Priority, until: number): void {
    this.#heldUntil[priority] = Math.max(this.#heldUntil[priority], until);
  }
}
