import { z } from 'zod';
import { INVITE_DAYS, issueInvite } from '../../accounts/invites.ts';
import { reachablePeople } from '../../accounts/spaces.ts';
import { createUser, getUser, listUsers } from '../../accounts/users.ts';
import { truncate } from '../../common/text.ts';
import { removePerson } from '../../runs/removal.ts';
import { inviteLink } from '../invite-link.ts';
import type { Command } from './command.ts';

const SHOWN = 25;

export const invite: Command = {
  scope: 'admin',
  async run({ services: { db, config }, actor, argument, words, botUsername }) {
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
    return words.joining.invite(name, inviteLink(botUsername, code), INVITE_DAYS);
  },
};

export const people: Command = {
  scope: 'admin',
  async run({ services, actor, argument, words }) {
    const { db } = services;
    const [verb, operand] = argument.split(' ');
    const id = z.guid().safeParse(operand).data;
    if (verb === 'remove' && id) {
      const { name } = await getUser(db, actor, id);
      return {
        text: words.commands.confirmRemove(name),
        buttons: [{ label: words.commands.remove(name), command: `people delete ${id}` }],
      };
    }
    if (verb === 'delete' && id && id !== actor.userId)
      return words.commands.removed((await removePerson(services, actor, id)).name);

    const { data, next_cursor } = await listUsers(db, actor, {
      limit: SHOWN,
      cursor: verb === 'after' ? id : undefined,
    });
    const joined = await reachablePeople(db, actor.tenantId);
    const lines = data.map((user) => {
      const marks = [user.role === 'admin' && words.commands.admin, !joined.has(user.id) && words.commands.notJoined];
      return [`• ${user.name}`, ...marks.filter(Boolean)].join(', ');
    });
    const others = data.filter((user) => user.id !== actor.userId);
    const buttons = others.map((user) => ({
      label: words.commands.remove(user.name),
      command: `people remove ${user.id}`,
    }));
    if (next_cursor) buttons.push({ label: words.commands.more, command: `people after ${next_cursor}` });
    return { text: [words.commands.people, ...lines].join('\n'), buttons };
  },
};
