import { findActor } from '../../accounts/users.ts';
import { wordsIn } from '../../deliveries/catalog/index.ts';
import { tellOnce } from '../../deliveries/once.ts';
import { type Delivery, deliver } from '../../deliveries/outbox.ts';
import { cancelUnaskable } from '../../runs/cancel.ts';
import type { Services } from '../../runs/services.ts';
import { isPrivate, placeOf } from '../place.ts';

/** Lets whoever counts on a delivery know that it will never arrive. */
export async function giveUpOn(
  services: Services,
  { userId, chatId, address, topic, payload }: Delivery,
): Promise<void> {
  // Otherwise the person's next message would answer a question that they never saw.
  if (payload.type === 'question') await cancelUnaskable(services, payload.run_id);
  if (payload.type === 'text' && payload.senderId) {
    const [sender, reader] = await Promise.all([payload.senderId, userId].map((id) => findActor(services.db, id)));
    const text = wordsIn(sender?.language).peers.notDelivered(reader?.name ?? '');
    if (sender) await deliver(services, { userId: sender.userId }, { type: 'text', text });
  }
  if (isPrivate(placeOf(address, topic))) return;
  // Once a month, for as long as something is still sent there.
  const matter = `unreachable ${chatId} ${new Date().toISOString().slice(0, 7)}`;
  await tellOnce(services, userId, matter, (words) => words.reminders.groupUnreachable);
}
