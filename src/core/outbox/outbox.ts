import type { Bus } from '../../platform/db/bus.ts';
import { type Db, json, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import type { Failure } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import type { Actor } from '../accounts/actor.ts';
import type { FileInfo } from '../sessions/message.ts';

export interface Button {
  label: string;
  /** The command that a press stands for, without its slash; at most 64 bytes. */
  command: string;
}

/** Words that are shown as they are, without formatting. */
export interface ChatText {
  text: string;
  buttons?: Button[];
}

export interface AskedQuestion {
  id: string;
  text: string;
  choices: string[];
  approval: boolean;
}

export type Payload =
  /** A question of a run that came from a chat, with what the run has said up to it. */
  | { type: 'question'; run_id: string; output: string | null; question: AskedQuestion }
  /** hango's own words, or those of the person `senderId`. `standsIn` marks the notice that a delivery was set aside. */
  | (ChatText & { type: 'text'; senderId?: string; standsIn?: true })
  /** A stored file that a run sends. */
  | { type: 'file'; file: FileInfo }
  /** The end of a run that came from a chat. Its delivery has the id of the run. */
  | {
      type: 'answer';
      kind: 'turn' | 'compaction';
      status: 'succeeded' | 'failed' | 'cancelled';
      output: string | null;
      stop_reason: string | null;
      error: Failure | null;
      /** The run's failure notice, if it did not succeed. */
      text?: string | null;
    };

/** A message that waits for a channel to send it. */
export interface Delivery {
  id: string;
  userId: string;
  chatId: string;
  spaceId: string;
  address: string;
  topic: string;
  inGroup: boolean;
  /** The recipient's language and time zone. */
  language: string | null;
  timezone: string | null;
  payload: Payload;
  /** How far the channel has got with it, in the channel's own terms. */
  progress: unknown;
}

/** What it takes to write and then tell other nodes. `core/chat/outbox-sender.ts` sends what is written here. */
export interface Outbox {
  db: Db;
  bus: Bus;
}

/** Sends to a chat. Without one it goes to the person's private chat, or to their notifications if they have none. */
export async function deliver(
  { db, bus }: Outbox,
  to: { userId: string; chatId?: string | null },
  payload: Payload,
  id: string = newId(),
): Promise<void> {
  await db.rows(sql`
    insert into deliveries (id, user_id, chat_id, payload)
    values (${id}, ${to.userId}, coalesce(${to.chatId ?? null}, (
      select c.id from chats c join spaces s on s.id = c.space_id
      where s.id = ${to.userId} and c.topic = '' and s.address is not null)), ${json(payload)})`);
  db.afterCommit(() => bus.publish('delivery', to.userId));
}

/** The oldest delivery of each chat whose address starts with `scheme`. A chat's next appears when that one is done. */
export function nextDeliveries(db: Db, scheme: string): Promise<Delivery[]> {
  return db.rows<Delivery>(sql`
    select d.id, d.user_id as "userId", d.chat_id as "chatId", d.payload, d.progress,
      c.space_id as "spaceId", s.address, c.topic, s.kind = 'group' as "inGroup", u.language, u.timezone
    from (select distinct on (chat_id) id from deliveries where chat_id is not null order by chat_id, seq) oldest
      join deliveries d on d.id = oldest.id join chats c on c.id = d.chat_id join spaces s on s.id = c.space_id
      left join users u on u.id = d.user_id
    where starts_with(s.address, ${scheme}) order by d.seq`);
}

export async function saveProgress(db: Db, id: string, progress: unknown): Promise<void> {
  await db.rows(sql`update deliveries set progress = ${json(progress)} where id = ${id}`);
}

/** Deletes a delivery that has been sent, or never can be. False if it had left the outbox already. */
export async function dropDelivery(db: Db, id: string): Promise<boolean> {
  const rows = await db.rows(sql`delete from deliveries where id = ${id} and chat_id is not null returning id`);
  return rows.length > 0;
}

/** Counts a try that ended in an unexpected error, and returns how many there have been. */
export async function countFailedTry(db: Db, id: string): Promise<number> {
  const [row] = await db.rows<{ failed_tries: number }>(
    sql`update deliveries set failed_tries = failed_tries + 1 where id = ${id} returning failed_tries`,
  );
  return row?.failed_tries ?? 0;
}

/** Unblocks the delivery's chat, while its recipient can still read it. False if it had left the outbox already. */
export async function moveToNotifications(db: Db, id: string): Promise<boolean> {
  const rows = await db.rows(sql`
    update deliveries set chat_id = null, progress = null, failed_tries = 0
    where id = ${id} and chat_id is not null returning id`);
  return rows.length > 0;
}

/** Sends a new person's notifications to their chat. Does nothing unless this transaction is the account's first use. */
export async function forwardWaiting(db: Db, userId: string, chatId: string): Promise<void> {
  await db.rows(sql`update deliveries set chat_id = ${chatId}
    where user_id = ${userId} and chat_id is null and (select first_used_at from users where id = ${userId}) = now()`);
}

export interface Notification {
  id: string;
  text: string;
  file: FileInfo | null;
  created_at: Date;
}

export async function listNotifications(db: Db, actor: Actor, page: PageRequest): Promise<Page<Notification>> {
  const rows = await db.rows<Notification>(sql`
    select id, concat_ws(E'\n\n', payload ->> 'text', payload ->> 'output', payload #>> '{question,text}',
      payload #>> '{error,message}', payload #>> '{file,name}') as text, payload -> 'file' as file, created_at
    from deliveries
    where user_id = ${actor.userId} and chat_id is null ${paged(page, 'newest')}`);
  return toPage(rows, page);
}
