import { raw, type Sql, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';

export const ROLES = ['admin', 'member'] as const;
export type Role = (typeof ROLES)[number];

/** A person, acting in one space: their own, or the group chat in which they speak. */
export interface Actor {
  tenantId: string;
  userId: string;
  spaceId: string;
  role: Role;
  name: string;
  timezone: string | null;
  language: string | null;
  /** Someone else who may have the key that this request came with. */
  keyKnownTo?: string | null;
}

/** The JSON of an `Actor`, from a row of `users` named `u`. */
export function actorJson(spaceId: Sql = raw('u.id')): Sql {
  return sql`json_build_object('tenantId', u.tenant_id, 'userId', u.id, 'spaceId', ${spaceId}, 'role', u.role,
    'name', u.name, 'timezone', u.timezone, 'language', u.language)`;
}

/** The one rule of access to sessions, runs and memory. Being an admin changes nothing. */
export function inSpaceOf(actor: Actor, table: string): Sql {
  return sql`${raw(table)}.tenant_id = ${actor.tenantId} and ${raw(table)}.space_id = ${actor.spaceId}`;
}

export function isInPrivate(actor: Actor): boolean {
  return actor.spaceId === actor.userId;
}

export function requireAdmin(actor: Actor): void {
  if (actor.role !== 'admin') throw new HangoError('forbidden', 'Only an admin can do this. Ask one.', 403);
}
