import { isOutage, sql } from '../../platform/db/database.ts';
import { findActor } from '../accounts/users.ts';
import { type Delivery, deliver, dropDelivery, moveToNotifications } from '../outbox/outbox.ts';
import { tellAdminsOnce, tellOnce } from '../outbox/tell-once.ts';
import { cancelUnaskable } from '../runs/queue/cancel.ts';
import type { Services } from '../runs/services.ts';
import { wordsIn } from '../words/index.ts';

type FollowUp = (services: Services, delivery: Delivery) => Promise<void>;

/** Drops a delivery whose chat takes no messages, and tells whoever counts on it. */
export function dropUnreachable(services: Services, delivery: Delivery): Promise<void> {
  return takeOut(services, delivery, dropDelivery, [cancelQuestion, tellSender, tellOfUnreachableGroup]);
}

/** Moves a delivery that cannot be sent to its recipient's notifications, and tells whoever counts on it. */
export function setAside(services: Services, delivery: Delivery): Promise<void> {
  return takeOut(services, delivery, moveToNotifications, [tellRecipient, cancelQuestion, tellSender, tellAdmins]);
}

/** Removes the delivery and runs `steps` in one commit. A step that fails is skipped, or the chat would stay blocked. */
function takeOut(
  services: Services,
  delivery: Delivery,
  remove: typeof dropDelivery,
  steps: FollowUp[],
): Promise<void> {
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

/** Cancels the run that asked, or the person's next message would answer a question that they never saw. */
async function cancelQuestion(services: Services, { payload }: Delivery): Promise<void> {
  if (payload.type === 'question') await cancelUnaskable(services, payload.run_id);
}

async function tellSender(services: Services, { userId, payload }: Delivery): Promise<void> {
  if (payload.type !== 'text' || !payload.senderId) return;
  const sender = await findActor(services.db, payload.senderId);
  const recipient = await findActor(services.db, userId);
  const text = wordsIn(sender?.language).answers.notDelivered(recipient?.name ?? '');
  if (sender) await deliver(services, { userId: sender.userId }, { type: 'text', text });
}

/** Tells the recipient in private, once a month for as long as something is still sent to the group. */
async function tellOfUnreachableGroup(services: Services, { userId, chatId, inGroup }: Delivery): Promise<void> {
  const key = `unreachable ${chatId} ${new Date().toISOString().slice(0, 7)}`;
  if (inGroup) await tellOnce(services, userId, key, (words) => words.answers.groupUnreachable);
}

/** Tells them in the chat where they wait. Nobody waits for another person's message, or for this notice itself. */
async function tellRecipient(services: Services, { userId, chatId, language, payload }: Delivery): Promise<void> {
  if (payload.type === 'text' && (payload.senderId || payload.standsIn)) return;
  const text = wordsIn(language).failures.delivery_set_aside;
  await deliver(services, { userId, chatId }, { type: 'text', text, standsIn: true });
}

/** At most once a day for a chat, or an alert that is set aside itself would raise new alerts without end. */
async function tellAdmins(services: Services, { userId, chatId }: Delivery): Promise<void> {
  const person = await findActor(services.db, userId);
  const key = `set aside ${chatId} ${new Date().toISOString().slice(0, 10)}`;
  if (person)
    await tellAdminsOnce(services, person.tenantId, key, ({ alerts }) => alerts.delivery_set_aside(person.name));
}
