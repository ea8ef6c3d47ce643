import { HangoError } from '../../../platform/errors.ts';
import { one, type Sql, sql } from '../../../platform/db/database.ts';
import { insertChildSession } from '../../sessions/sessions.ts';
import type { Claim } from './claim.ts';
import { createRun, type RunRequest } from './create.ts';
import { fenced, MUST_STOP, RunLostError } from './leases.ts';
import { type Lane, RUN, type Run } from '../run.ts';
import type { Services } from '../services.ts';

// A parent waits for its children without a slot, so they cannot deadlock a full lane.

const CHILDREN_PER_RUN = 10;
const NOTE = 'This is a task from another assistant, which gets your answer as its report. Nobody can answer questions';

/** `influenced`: someone else had a say in its prompt, and so in its report. */
type Child = Run & { influenced?: boolean };

/** The child that call `key` of `parent` has started, starting it if need be. It has the parent's creator, agent and budget. */
export function childOf(
  services: Services,
  parent: Claim,
  key: string,
  prompt: Pick<RunRequest, 'text' | 'marks'>,
): Promise<Child> {
  return services.db.transaction(async (db) => {
    // The lock also makes parallel calls count each other.
    const [owned] = await db.rows(sql`select from runs where ${fenced(parent)} for no key update`);
    if (!owned) throw new RunLostError();
    const [child] = await db.rows<Child>(
      sql`select ${RUN}, influenced from runs where parent_id = ${parent.id} and parent_call = ${key}`,
    );
    if (child) return child;
    const { count } = await one<{ count: number }>(db, sql`select count(*) from runs where parent_id = ${parent.id}`);
    if (count >= CHILDREN_PER_RUN)
      throw new HangoError('too_many_tasks', `A run can start ${CHILDREN_PER_RUN} tasks. Do the rest yourself.`, 429);
    const target = { sessionId: await insertChildSession(db, parent.sessionId, 'empty') };
    const lineage = { parent: { id: parent.id, call: key }, depth: parent.depth + 1 };
    return createRun({ ...services, db }, parent.actor, {
      target,
      origin: 'parent',
      ...prompt,
      notes: [NOTE],
      ...lineage,
    });
  });
}

const HAS_UNFINISHED_CHILD: Sql = sql`exists (select from runs child where child.parent_id = runs.id and child.finished_at is null)`;

/** waiting → queued, for runs whose children have all ended, and for those that are to stop because their own parent has. */
export async function wakeParents({ db, bus }: Services): Promise<void> {
  const woken = await db.rows<{ lane: Lane }>(sql`
    update runs set status = 'queued', queued_at = now()
    where status = 'waiting' and id = any(array(
      select id from runs where status = 'waiting' and question is null and (not ${HAS_UNFINISHED_CHILD} or ${MUST_STOP})
      for no key update skip locked))
    returning lane`);
  for (const { lane } of woken) bus.publish('queue', lane);
}
