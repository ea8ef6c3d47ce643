import pg from 'pg';
import { codeOf, messageOf } from '../errors.ts';

/** `conflict` is a deadlock or a serialization failure. `closed` means that this process has closed its pool. */
export type OutageReason = 'unreachable' | 'full' | 'read_only' | 'conflict' | 'closed';

/**
 * PostgreSQL could not do work that it may be able to do later. Only `db/` makes one, at the place where a connection
 * or a query fails: other code throws errors with the same codes and messages, such as `ECONNREFUSED`.
 */
export class DatabaseOutage extends Error {
  override readonly name = 'DatabaseOutage';
  readonly code: string | undefined;

  constructor(
    readonly reason: OutageReason,
    cause: unknown,
  ) {
    super(messageOf(cause), { cause });
    this.code = codeOf(cause);
  }
}

/** What to tell whoever asked for the work. */
export const OUTAGE_ADVICE: Record<OutageReason, string> = {
  unreachable: 'The database is out of reach. Try again in a moment.',
  full: "The database's disk is full, so nothing can be saved. Try again once the admin has freed some space.",
  read_only: 'The database is read-only, so nothing can be saved. Try again once the admin has made it writable.',
  conflict: 'The request collided with another in the database. Try again.',
  closed: 'hango is stopping. Try again in a moment.',
};

/** By SQLSTATE. 08P01 (a malformed statement) and 53400 (over a configured limit) are left out: they would recur. */
const REASONS: [RegExp, OutageReason][] = [
  [/^53100$/, 'full'],
  [/^25006$/, 'read_only'],
  [/^40(001|003|P01)$/, 'conflict'],
  [/^(080..|53[023]00|57P0.|25P0[34])$/, 'unreachable'],
];

/** Only for an error that came straight from the `pg` driver. Undefined when the statement itself is at fault. */
export function outageReasonOf(error: unknown): OutageReason | undefined {
  if (error instanceof pg.DatabaseError) return REASONS.find(([codes]) => codes.test(error.code ?? ''))?.[1];
  // These come from encoding a parameter or decoding a row. The driver's other errors are about the connection.
  if (error instanceof TypeError || error instanceof RangeError || error instanceof SyntaxError) return undefined;
  return 'unreachable';
}
