import { type Actor, actorJson, isInPrivate } from '../../core/accounts/actor.ts';
import { sessionOf } from '../../core/chat/chats.ts';
import { chatFor, tell } from '../../core/chat/tell.ts';
import { createRun, type RunRequest } from '../../core/runs/queue/create.ts';
import { countInRun } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { combined, OTHER_PERSON } from '../../core/sessions/provenance.ts';
import { wordsIn as coreWordsIn, explain } from '../../core/words/index.ts';
import { type Db, isOutage, one, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import type { Job } from '../../platform/jobs.ts';
import { timeFor } from '../../platform/languages.ts';
import { localTime } from '../../platform/time.ts';
import type { Reminder, Source } from './reminders.ts';
import { nextAfter, WAKE_UP_INTERVAL_MS, WAKE_UPS } from './schedule.ts';
import { wordsIn } from './words.ts';

const LOOK_MS = 400;
const LATE_MS = 2000;
/** A clock that is set back by less than this repeats no reminder. */
const CLOCK_SLACK_MS = WAKE_UP_INTERVAL_MS;

type Due = Reminder & Source & { actor: Actor; now: Date; restored: boolean; pulledFrom: Date | null };

/** Every node fires. An occurrence commits together with its message or run, so it happens once. */
export function firing(services: Services): Job {
  const { db } = services;
  let lastLook: Date | undefined;
  async function fireDue(): Promise<'again' | undefined> {
    // Looking costs one statement, where firing needs a transaction.
    const { now, isDue } = await one<{ now: Date; isDue: boolean }>(
      db,
      sql`select now(), exists (select from ${DUE}) as "isDue"`,
    );
    if (!lastLook || now < lastLook) await pullBack(db, now);
    lastLook = now;
    return isDue && (await db.transaction((tx) => fireNext({ ...services, db: tx }))) ? 'again' : undefined;
  }
  return { name: 'firing reminders', everyMs: LOOK_MS, run: fireDue };
}

/**
 * A recurring reminder that fired while the clock was ahead is next due far in the future. This gives it its next
 * occurrence by the true time. It runs at the start, and whenever the clock has gone back.
 */
async function pullBack(db: Db, now: Date): Promise<void> {
  const schedules = await db.rows<{ cron: string; timezone: string }>(
    sql`select distinct cron, timezone from reminders where cron is not null`,
  );
  for (const { cron, timezone } of schedules) {
    const [next, latest] = [0, CLOCK_SLACK_MS].map((ms) => tryNextAfter(new Date(now.getTime() + ms), cron, timezone));
    await db.rows(sql`
      update reminders set due_at = ${next}, pulled_from = coalesce(pulled_from, due_at)
      where cron = ${cron} and timezone = ${timezone} and due_at > ${latest}`);
  }
}

/** A pattern that cannot be read is reported when its reminder is due. */
function tryNextAfter(time: Date, cron: string, zone: string): Date | null {
  try {
    return nextAfter(time, cron, zone);
  } catch {
    return null;
  }
}

const DUE = sql`reminders r where due_at <= now() and (select kind from spaces where id = r.space_id) <> 'sandbox'`;

async function fireNext(services: Services): Promise<boolean> {
  const { db } = services;
  const [due] = await db.rows<Due>(sql`
    select id, text, wake_up, restored, due_at, cron, timezone, marks, now(), pulled_from as "pulledFrom",
      chat_id as "chatId", session_id as "sessionId", agent_id as "agentId",
      (select ${actorJson(sql`r.space_id`)} from users u where u.id = r.user_id) as actor
    from ${DUE} order by due_at limit 1 for update skip locked`);
  if (!due) return false;
  await db.rows(sql`savepoint firing`);
  try {
    await fire(services, due);
  } catch (err) {
    if (isOutage(err)) throw err;
    // Otherwise this reminder would stay the first that is due, and block all others.
    services.log.error({ err, reminder_id: due.id }, 'a reminder could not fire, and is put off');
    await db.rows(sql`rollback to firing`);
    await db.rows(sql`update reminders set due_at = now() + interval '10 minutes' where id = ${due.id}`);
  }
  return true;
}

async function fire(services: Services, due: Due): Promise<void> {
  const { db } = services;
  // The next occurrence is counted from now, so any that were missed fire as this one. A wake-up rests for an hour.
  const restsUntil = due.wake_up ? due.due_at.getTime() + WAKE_UP_INTERVAL_MS - LATE_MS : 0;
  const next =
    due.cron && nextAfter(new Date(Math.max(due.now.getTime(), restsUntil)), due.cron, due.timezone ?? 'UTC');
  await db.rows(
    next
      ? sql`update reminders set due_at = ${next}, restored = false, pulled_from = null where id = ${due.id}`
      : sql`delete from reminders where id = ${due.id}`,
  );
  // `pullBack` also moves reminders while the clock is wrongly behind. If that is corrected, they look overdue though
  // nothing was missed. The sign of this is that the next occurrence is the one from before the move.
  const isLongOverdue = due.now.getTime() - due.due_at.getTime() > CLOCK_SLACK_MS;
  if (isLongOverdue && next && next.getTime() === due.pulledFrom?.getTime()) return;
  await (due.wake_up ? wakeUp(services, due) : remind(services, due));
}

function isLate({ due_at, now }: Due): boolean {
  return now.getTime() - due_at.getTime() > LATE_MS;
}

function timing(due: Due): string {
  return `${isLate(due) ? 'late, it was due' : 'due'} ${localTime(due.due_at, due.timezone ?? 'UTC')}`;
}

function remind(services: Services, due: Due, ...remarks: string[]): Promise<void> {
  const { actor, chatId, sessionId } = due;
  // In a group, the next run may be someone else's, and to them the note holds another person's words.
  const marks = isInPrivate(actor) ? due.marks : combined([due.marks, OTHER_PERSON]);
  const words = wordsIn(actor.language);
  const late = isLate(due) ? [words.late(timeFor({ ...actor, timezone: due.timezone }, due.due_at))] : [];
  const text = [`⏰ ${due.text}`, ...late, ...remarks].join('\n');
  const note = `This reminder was sent (${timing(due)}): ${JSON.stringify(due.text)}`;
  return tell(services, services.config.ownerId, actor, {
    chatId,
    sessionId,
    text,
    note,
    authorId: null,
    marks,
  });
}

/** One that cannot run is delivered as a plain reminder, with the reason. */
async function wakeUp(services: Services, due: Due): Promise<void> {
  const notes = [
    `This is a wake-up that was set earlier (${timing(due)}). The person has not just written it, and will be sent your answer`,
  ];
  try {
    if (due.restored) throw new HangoError('restored_from_backup', 'It may have run already.');
    const place = await placeOf(services, due);
    const { text, marks } = due;
    const request = { ...place, text, marks, notes, failureNotice: `⏰ ${text}` };
    const run = await createRun(services, due.actor, { ...request, origin: 'wakeup' });
    // Its next occurrence is the one wake-up that a wake-up may set.
    if (due.cron) await countInRun(services.db, run.id, WAKE_UPS);
    if ('agentId' in place.target)
      await services.db.rows(sql`update reminders set session_id = ${run.session_id} where id = ${due.id}`);
  } catch (error) {
    if (!(error instanceof HangoError)) throw error;
    const words = coreWordsIn(due.actor.language);
    await remind(services, due, words.answers.couldNotRun, explain(words, error.code));
  }
}

/** One from a chat runs in that chat's present session. Any other runs where it was made, and its answer goes to the person. */
async function placeOf(
  { db, config }: Services,
  { actor, chatId, sessionId, agentId }: Due,
): Promise<Pick<RunRequest, 'target' | 'chatId'>> {
  const { ownerId } = config;
  const chat = await chatFor(db, actor, chatId);
  if (chat && chatId) return { target: { sessionId: await sessionOf(db, ownerId, actor, chat) }, chatId: chat.id };
  if (sessionId) return { target: { sessionId }, chatId: chat?.id };
  if (!agentId) throw new HangoError('no_agent', 'There is no agent to wake.');
  return { target: { agentId }, chatId: chat?.id };
}
