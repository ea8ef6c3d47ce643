import { z } from 'zod';
import { named, truncate } from '../../../platform/text/text.ts';
import { INVITE_DAYS, issueInvite } from '../../accounts/codes.ts';
import { reachablePeople } from '../../accounts/spaces.ts';
import { createUser, getUser, listUsers, updateUser } from '../../accounts/users.ts';
import { removePerson } from '../../runs/remove-person.ts';
import { type ChatReply, type Command, type CommandCall, coreCommand } from './command.ts';

const PEOPLE_PER_PAGE = 25;

export const invite: Command = coreCommand('invite', 'admin', async (call) => {
  const { services, actor, argument, words, inviteUrl } = call;
  const { db, config } = services;
  const name = truncate(argument.replace(/\s+/g, ' '), 100);
  if (!name) return words.joining.inviteUsage;
  // Inviting someone again, because the link was lost or has expired, does not add them twice.
  const { data } = await listUsers(db, actor, { limit: 500 });
  const namesake = data.find((user) => user.name === name);
  if (namesake && (namesake.first_used_at || namesake.role === 'admin' || namesake.id === config.firstAdmin.id)) {
    return words.joining.nameTaken(name);
  }
  const { id } = namesake ?? (await createUser(db, actor, { name }));
  const { code } = await issueInvite(db, actor, id);
  return words.joining.invite(name, inviteUrl(code), INVITE_DAYS);
});

export const people: Command = coreCommand('people', 'admin', async (call) => {
  const { services, actor, argument, words } = call;
  const { db } = services;
  const [verb, operand, amount] = argument.split(' ');
  const id = z.guid().safeParse(operand).data;
  if (verb === 'budget' && operand) return budget(call, id, amount);
  if (verb === 'remove' && id) {
    const { name } = await getUser(db, actor, id);
    const confirm = { label: words.commands.remove(name), command: `people delete ${id}` };
    return { text: words.commands.confirmRemove(name), buttons: [confirm] };
  }
  if (verb === 'delete' && id && id !== actor.userId)
    return words.commands.removed((await removePerson(services, actor, id)).name);

  const cursor = verb === 'after' ? id : undefined;
  const { data, next_cursor } = await listUsers(db, actor, { limit: PEOPLE_PER_PAGE, cursor });
  const joined = await reachablePeople(db, actor.tenantId);
  const lines = data.map((user) => {
    const marks = [user.role === 'admin' && words.commands.admin, !joined.has(user.id) && words.commands.notJoined];
    if (user.monthly_budget_usd !== null) marks.push(words.budgets.perMonth(user.monthly_budget_usd));
    return [`• ${user.name}`, ...marks.filter(Boolean)].join(', ');
  });
  const buttons = data.flatMap(({ id, name }) => [
    { label: words.budgets.of(name), command: `people budget ${id}` },
    ...(id === actor.userId ? [] : [{ label: words.commands.remove(name), command: `people remove ${id}` }]),
  ]);
  if (next_cursor) buttons.push({ label: words.commands.more, command: `people after ${next_cursor}` });
  return { text: [words.commands.people, ...lines].join('\n'), buttons };
});

const AMOUNTS = [2, 5, 10, 20, 50];

/** Offers or sets a monthly budget. A button gives the person's `id`; typed, it is `/people budget Grandma 7.50`. */
async function budget(call: CommandCall, id: string | undefined, pressed: string | undefined): Promise<ChatReply> {
  const { services, actor, argument, words } = call;
  const { db } = services;
  const [, name = '', typed] = /^budget (.+) \$?(\d{1,7}(?:\.\d\d?)?|none)$/.exec(argument) ?? [];
  const namesakes = id
    ? [await getUser(db, actor, id)]
    : named((await listUsers(db, actor, { limit: 500 })).data, name);
  const [user] = namesakes;
  if (!user || namesakes.length > 1 || (pressed && !typed)) return words.budgets.usage;
  if (!typed) {
    const buttons = AMOUNTS.map((usd) => ({ label: `$${usd}`, command: `people budget ${user.id} ${usd}` }));
    buttons.push({ label: words.budgets.none, command: `people budget ${user.id} none` });
    return { text: `${words.budgets.of(user.name)}\n${words.budgets.usage}`, buttons };
  }
  const usd = typed === 'none' ? null : Number(typed);
  await updateUser(db, actor, user.id, { monthly_budget_usd: usd });
  return `${words.budgets.of(user.name)}: ${usd === null ? words.budgets.none : words.budgets.perMonth(usd)}`;
}
