import type { Actor } from '../accounts/actor.ts';
import { notFound } from '../common/errors.ts';
import { type Db, sql } from '../db/database.ts';

export async function readAttachment(db: Db, actor: Actor, id: string): Promise<Buffer> {
  const [row] = await db.rows<{ bytes: Buffer }>(
    sql`select bytes from attachments where id = ${id} and space_id = ${actor.spaceId}`,
  );
  if (!row) throw notFound('attachment');
  return row.bytes;
}
