import { type Db, empty, json, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { newId } from '../../platform/ids.ts';
import type { Actor } from './actor.ts';

/** Who did what, without any content. */
export interface AuditEntry {
  id: string;
  run_id: string | null;
  /** `tool_call`, or a change such as `key_issued`. */
  action: string;
  /** The tool's name, or the id of what was changed. */
  target: string;
  status: string;
  duration_ms: number | null;
}

export interface AuditRow extends AuditEntry {
  user_id: string;
  created_at: Date;
}

/** Writes `entries` while `condition` holds. Writing an id again updates its status. */
export function writeAudit(actor: Actor, entries: AuditEntry[], condition: Sql = sql`true`): Sql {
  return sql`
    insert into audit_log (id, tenant_id, user_id, run_id, action, target, status, duration_ms)
    select id, ${actor.tenantId}, ${actor.userId}, run_id, action, target, status, duration_ms
    from json_populate_recordset(null::audit_log, ${json(entries)}) where ${condition}
    on conflict (id) do update set status = excluded.status, duration_ms = excluded.duration_ms`;
}

export async function auditChange(db: Db, actor: Actor, action: string, target: string): Promise<void> {
  await db.rows(writeAudit(actor, [{ id: newId(), run_id: null, action, target, status: 'ok', duration_ms: null }]));
}

/** An admin sees the tenant's rows, and a member their own. */
export async function listAudit(db: Db, actor: Actor, page: PageRequest, runId?: string): Promise<Page<AuditRow>> {
  const visible = actor.role === 'admin' ? sql`tenant_id = ${actor.tenantId}` : sql`user_id = ${actor.userId}`;
  const rows = await db.rows<AuditRow>(sql`
    select id, user_id, run_id, action, target, status, duration_ms, created_at from audit_log
    where ${visible} ${runId ? sql`and run_id = ${runId}` : empty} ${paged(page, 'newest')}`);
  return toPage(rows, page);
}
