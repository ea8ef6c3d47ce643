import { z } from 'zod';
import { type Db, sql } from '../../../platform/db/database.ts';
import { type Actor, requireAdmin } from '../../accounts/actor.ts';
import { SUBSCRIPTION } from '../../agents/agent.ts';
import { runSchema } from '../run.ts';

const UNFINISHED = 200;
const LATEST = 30;

/** A run without anything that was said in it. */
const runOutline = runSchema.pick({ id: true, status: true, created_at: true, finished_at: true }).extend({
  user_id: z.string(),
  origin: z.string(),
  on_subscription: z.boolean(),
  error_code: z.string().nullable(),
  cost_usd: z.number(),
});

export const activitySchema = z.object({
  unfinished: z.array(runOutline).describe(`Up to ${UNFINISHED}: those under way, then the queued, oldest first.`),
  latest: z.array(runOutline).describe(`The ${LATEST} newest of those that have ended.`),
});

type RunOutline = z.infer<typeof runOutline>;

const OUTLINE = sql`id, status, created_at, finished_at, created_by as user_id, origin,
  lane = ${SUBSCRIPTION} as on_subscription, error ->> 'code' as error_code, usage -> 'cost_usd' as cost_usd`;

export async function readActivity(db: Db, actor: Actor): Promise<z.infer<typeof activitySchema>> {
  requireAdmin(actor);
  const [unfinished, latest] = await Promise.all([
    db.rows<RunOutline>(sql`
      select ${OUTLINE} from runs where finished_at is null and tenant_id = ${actor.tenantId}
      order by status = 'queued', id limit ${UNFINISHED}`),
    db.rows<RunOutline>(sql`
      select ${OUTLINE} from runs where finished_at is not null and tenant_id = ${actor.tenantId}
      order by id desc limit ${LATEST}`),
  ]);
  return { unfinished, latest };
}
