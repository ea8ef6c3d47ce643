import type { Actor } from '../../core/accounts/actor.ts';
import { inGroupAt, personAt } from '../../core/accounts/spaces.ts';
import type { Db } from '../../platform/db/database.ts';
import { addressOf, isPrivate, type Place } from '../addresses.ts';

/** Undefined for someone who has been removed since they wrote, and in another household's group. */
export async function actorAt(db: Db, senderId: number, place: Place): Promise<Actor | undefined> {
  const person = await personAt(db, addressOf(senderId));
  if (!person || isPrivate(place)) return person;
  return inGroupAt(db, person, addressOf(place.chatId));
}
