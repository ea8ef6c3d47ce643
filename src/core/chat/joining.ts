import { languageOf } from '../../platform/languages.ts';
import { redeemInvite } from '../accounts/codes.ts';
import { personAt } from '../accounts/spaces.ts';
import { FIRST_ADMIN_NAME } from '../accounts/tenants.ts';
import { updateUser } from '../accounts/users.ts';
import { forwardWaiting } from '../outbox/outbox.ts';
import type { Services } from '../runs/services.ts';
import { openChat } from './chats.ts';
import { welcome } from './commands/index.ts';
import { actInChat, type Sender } from './incoming.ts';

/** Lets `sender` into the account that `code` is for, and welcomes them. False for a bad code. Needs a transaction. */
export async function joinByInvite(
  services: Services,
  sender: Sender,
  code: string,
  profile: { name: string; language: string | undefined },
): Promise<boolean> {
  const { db } = services;
  const invited = await redeemInvite(db, code, sender.address);
  // This may be a retry after a commit whose confirmation was lost. Then the code is used up, and the sender is in.
  if (!invited) return (await personAt(db, sender.address)) !== undefined;
  await updateUser(db, invited, invited.userId, {
    name: invited.role === 'admin' && invited.name === FIRST_ADMIN_NAME ? profile.name : invited.name,
    language: invited.language ?? languageOf(profile.language) ?? null,
  });
  // Alerts go to the chat outside topics, so that one has to exist.
  await openChat(db, invited, '');
  await actInChat(services, sender, async ({ actor, chat, words }) => {
    await forwardWaiting(db, actor.userId, chat.id);
    return welcome(actor, words);
  });
  return true;
}
