import { findActor } from '../../core/accounts/users.ts';
import { tellAdminsOnce, tellOnce } from '../../core/outbox/once.ts';
import { type Delivery, deliver, dropDelivery, moveToNotifications } from '../../core/outbox/outbox.ts';
import { cancelUnaskable } from '../../core/runs/queue/cancel.ts';
import type { Services } from '../../core/runs/services.ts';
import { wordsIn } from '../../core/words/index.ts';
import { isOutage, sql } from '../../platform/db/database.ts';
import { isPrivate, placeOf } from '../addresses.ts';

type Step = (services: Services, delivery: Delivery) => Promise<void>;

/** Drops a delivery whose chat takes no messages, and lets whoever counts on it know. */
export function giveUpOn(services: Services, delivery: Delivery): Promise<void> {
  return takeOut(services, delivery, dropDelivery, [cancelQuestion, tellSender, tellOfUnreachableGroup]);
}

/** Keeps a delivery that cannot be sent among its person's notifications, and lets whoever counts on it know. */
export function setAside(services: Services, delivery: Delivery): Promise<void> {
  return takeOut(services, delivery, moveToNotifications, [tellReader, cancelQuestion, tellSender, tellAdmins]);
}

/** Frees the chat and takes the `steps` in one commit. A step that fails is skipped, or the chat would stay blocked. */
function takeOut(services: Services, delivery: Delivery, remove: typeof dropDelivery, steps: Step[]): Promise<void> {
  return services.db.transaction(async (db) => {
    if (!(await remove(db, delivery.id))) return;
    for (const step of steps) {
      await db.rows(sql`savepoint step`);
      try {
        await step({ ...services, db }, delivery);
      } catch (err) {
        if (isOutage(err)) throw err;
        services.log.error({ err, delivery_id: delivery.id }, 'could not tell of a message that was not sent');
        await db.rows(sql`rollback to savepoint step`);
      }
    }
  });
}

/** Otherwise the person's next message would answer a question that they never saw. */
async function cancelQuestion(services: Services, { payload }: Delivery): Promise<void> {
  if (payload.type === 'question') await cancelUnaskable(services, payload.run_id);
}

async function tellSender(services: Services, { userId, payload }: Delivery): Promise<void> {
  if (payload.type !== 'text' || !payload.senderId) return;
  const sender = await findActor(services.db, payload.senderId);
  const reader = await findActor(services.db, userId);
  const text = wordsIn(sender?.language).answers.notDelivered(reader?.name ?? '');
  if (sender) await deliver(services, { userId: sender.userId }, { type: 'text', text });
}

/** Once a month, for as long as something is still sent there. */
async function tellOfUnreachableGroup(services: Services, { userId, chatId, address, topic }: Delivery): Promise<void> {
  if (isPrivate(placeOf(address, topic))) return;
  const matter = `unreachable ${chatId} ${new Date().toISOString().slice(0, 7)}`;
  await tellOnce(services, userId, matter, (words) => words.answers.groupUnreachable);
}

/** In the chat where they wait for it. Nobody waits for another person's message, or for this notice itself. */
async function tellReader(services: Services, { userId, chatId, language, payload }: Delivery): Promise<void> {
  if (payload.type === 'text' && (payload.senderId || payload.standsIn)) return;
  const text = wordsIn(language).failures.delivery_set_aside;
  await deliver(services, { userId, chatId }, { type: 'text', text, standsIn: true });
}

/** Once a day for a chat, so that an alert which is set aside in its turn does not raise alerts without end. */
async function tellAdmins(services: Services, { userId, chatId }: Delivery): Promise<void> {
  const reader = await findActor(services.db, userId);
  const matter = `set aside ${chatId} ${new Date().toISOString().slice(0, 10)}`;
  if (reader)
    await tellAdminsOnce(services, reader.tenantId, matter, (words) => words.alerts.delivery_set_aside(reader.name));
}
