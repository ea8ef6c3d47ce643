/** A message waits in the outbox. A preview, or a chat action such as the sign of typing, may be skipped. */
export type Priority = 'message' | 'preview' | 'action';

/** A call waits while there have been `calls` in the last `ms`, counting those `of` the kinds listed. */
interface Limit {
  calls: number;
  ms: number;
  of: Priority[];
}

type Limits = Record<Priority, Limit[]>;

/** A preview is a message in a group, and a draft in a private chat. */
const MESSAGES: Priority[] = ['message', 'preview'];
const DRAFTS: Priority[] = ['preview', 'action'];
const DRAFT_LIMITS: Limit[] = [
  { calls: 6, ms: 3000, of: DRAFTS },
  { calls: 40, ms: 30_500, of: DRAFTS },
];

/**
 * Telegram allows about one message a second in a chat, 20 a minute in a group and 30 a second in all. A chat's drafts
 * and actions share 20 calls in 5 s and 40 in 30 s. Each window is a little longer here, for calls that arrive closer
 * together than they left. Previews stop short of the limits on messages, which keeps room for the answer.
 */
export const LIMITS = {
  private: { message: [{ calls: 3, ms: 3100, of: ['message'] }], preview: DRAFT_LIMITS, action: DRAFT_LIMITS },
  group: {
    message: [
      { calls: 3, ms: 3100, of: MESSAGES },
      { calls: 20, ms: 61_000, of: MESSAGES },
    ],
    preview: [
      { calls: 2, ms: 3100, of: MESSAGES },
      { calls: 17, ms: 61_000, of: MESSAGES },
    ],
    action: [
      { calls: 20, ms: 5500, of: ['action'] },
      { calls: 40, ms: 30_500, of: ['action'] },
    ],
  },
  overall: {
    message: [{ calls: 30, ms: 1100, of: MESSAGES }],
    preview: [{ calls: 20, ms: 1100, of: MESSAGES }],
    action: [],
  },
} satisfies Record<string, Limits>;

const REMEMBERED_MS = 61_000;

/** Says when the next call may leave. */
export class Pacer {
  #recent: { at: number; priority: Priority }[] = [];
  readonly #heldUntil: Record<Priority, number> = { message: 0, preview: 0, action: 0 };

  constructor(private readonly limits: Limits) {}

  nextAt(priority: Priority): number {
    const openings = this.limits[priority].map(({ calls, ms, of }) => {
      const counted = this.#recent.filter((call) => of.includes(call.priority));
      return (counted.at(-calls)?.at ?? -Infinity) + ms;
    });
    return Math.max(...openings, this.#heldUntil.message, this.#heldUntil[priority]);
  }

  count(priority: Priority, now: number): void {
    this.#recent = [...this.#recent.filter(({ at }) => at > now - REMEMBERED_MS), { at: now, priority }];
  }

  /** Holding messages holds every other call too, but not the other way round. */
  hold(priority: Priority, until: number): void {
    this.#heldUntil[priority] = Math.max(this.#heldUntil[priority], until);
  }
}
