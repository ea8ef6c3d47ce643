import { type Sql, sql } from '../../../platform/db/database.ts';

/** Identifies one attempt. Each claim raises a run's `attempt`, which shuts out the attempts before it. */
export interface Fence {
  id: string;
  attempt: number;
}

/** The condition on `runs` for every write by an attempt. It stops holding once the run has been taken from the attempt. */
export function fenced({ id, attempt }: Fence): Sql {
  return sql`id = ${id} and attempt = ${attempt} and status = 'running'`;
}

/** Thrown by a write whose attempt no longer owns the run. */
export class RunLostError extends Error {
  constructor() {
    super('the run was taken over or deleted');
  }
}
