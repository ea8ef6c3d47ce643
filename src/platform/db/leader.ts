import { startJob } from '../jobs.ts';
import type { Log } from '../telemetry/log.ts';
import { type Bus, nodeIsGone } from './bus.ts';
import { type Db, reportTo, sql } from './database.ts';

const RENEW_MS = 500;
const LEASE_MS = 3500;

interface Term {
  /** `deposed`: another node may be leading already, so there is no time to finish anything. */
  stop(deposed: boolean): Promise<void>;
}

export interface Candidacy {
  /** Whether this node held the role when the database last answered. Undefined until it has answered once. */
  wasElected(): boolean | undefined;
  stop(): Promise<void>;
}

/**
 * Has one node at a time do the work of `role`: `begin` is called whenever this node gets it, and what it returns is
 * stopped when the node loses it. A node that wakes from a freeze overlaps with its successor for a moment, so the
 * work has to bear that.
 */
export function lead({ db, bus, log }: { db: Db; bus: Bus; log: Log }, role: string, begin: () => Term): Candidacy {
  const report = reportTo(log, `leading ${role} failed`);
  let term: Term | undefined;
  let elected: boolean | undefined;
  let ended = Promise.resolve();
  let lapse: NodeJS.Timeout | undefined;

  function resign(deposed: boolean = true): Promise<void> {
    clearTimeout(lapse);
    if (term) ended = term.stop(deposed).catch(report);
    term = undefined;
    return ended;
  }

  async function campaign(): Promise<void> {
    await ended;
    const asked = performance.now();
    elected = await takeLease(db, bus, role);
    if (!elected) return resign();
    clearTimeout(lapse);
    // Cut off from the database, a leader has to step down by itself.
    lapse = setTimeout(() => void resign(), asked + LEASE_MS - performance.now());
    await ended;
    term ??= begin();
  }

  const campaigns = startJob({ bus, log }, { name: `leading ${role}`, everyMs: RENEW_MS, run: campaign });
  return {
    wasElected: () => elected,
    async stop() {
      await campaigns.stop();
      await resign(false);
      await db.rows(sql`delete from leaders where role = ${role} and node_id = ${bus.nodeId}`).catch(report);
    },
  };
}

/** Takes or renews it. A node that would itself look gone does not judge others by that. */
async function takeLease(db: Db, bus: Bus, role: string): Promise<boolean> {
  const taken = await db.rows(sql`
    insert into leaders as held (role, node_id, lease_until)
    values (${role}, ${bus.nodeId}, now() + make_interval(secs => ${LEASE_MS / 1000}))
    on conflict (role) do update set node_id = excluded.node_id, lease_until = excluded.lease_until
    where held.node_id = excluded.node_id or held.lease_until < now()
      or (${bus.connected} and ${nodeIsGone(sql`held.node_id`)})
    returning role`);
  return taken.length > 0;
}

/** After a restore, which brings back the leases of nodes that are long gone. */
export async function clearLeaders(db: Db): Promise<void> {
  await db.rows(sql`delete from leaders`);
}
