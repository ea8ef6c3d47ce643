import { startJob } from '../jobs.ts';
import type { Log } from '../telemetry/log.ts';
import { type Bus, nodeIsGone } from './bus.ts';
import { type Db, reportTo, sql } from './database.ts';

const RENEW_MS = 500;
const LEASE_MS = 3500;

/** The work that a node does while it leads. */
interface Term {
  /** If the lease was lost, another node may be leading already, so there is no time to finish anything. */
  stop(lostLease: boolean): Promise<void>;
}

export interface Election {
  /** Whether this node held the role when the database last answered. Undefined until it has answered once. */
  wasElected(): boolean | undefined;
  stop(): Promise<void>;
}

/**
 * Elects one node at a time to do the work of `role`. `begin` is called whenever this node gets the lease, and what it
 * returns is stopped when the node loses it. A node that wakes from a freeze overlaps with its successor for a moment,
 * so the work must tolerate that.
 */
export function lead({ db, bus, log }: { db: Db; bus: Bus; log: Log }, role: string, begin: () => Term): Election {
  const report = reportTo(log, `leading ${role} failed`);
  let term: Term | undefined;
  let elected: boolean | undefined;
  let ended = Promise.resolve();
  let leaseTimer: NodeJS.Timeout | undefined;

  function resign(lostLease: boolean = true): Promise<void> {
    clearTimeout(leaseTimer);
    if (term) ended = term.stop(lostLease).catch(report);
    term = undefined;
    return ended;
  }

  async function renew(): Promise<void> {
    await ended;
    const asked = performance.now();
    elected = await takeLease(db, bus, role);
    if (!elected) return resign();
    clearTimeout(leaseTimer);
    // Cut off from the database, a leader has to step down by itself.
    leaseTimer = setTimeout(() => void resign(), asked + LEASE_MS - performance.now());
    await ended;
    term ??= begin();
  }

  const renewals = startJob({ bus, log }, { name: `leading ${role}`, everyMs: RENEW_MS, run: renew });
  return {
    wasElected: () => elected,
    async stop() {
      await renewals.stop();
      await resign(false);
      await db.rows(sql`delete from leaders where role = ${role} and node_id = ${bus.nodeId}`).catch(report);
    },
  };
}

/**
 * Takes or renews the lease. It is taken early from a holder that has lost its bus connection, but only if this node
 * has its own: after a restart of PostgreSQL, every node has lost it.
 */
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

/** Called after a restore, which brings back the leases of nodes that are long gone. */
export async function clearLeaders(db: Db): Promise<void> {
  await db.rows(sql`delete from leaders`);
}
