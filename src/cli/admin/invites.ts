import type { Command } from 'commander';
import { type Connect, type Output, show, subcommand } from '../support/subcommand.ts';

interface Invite {
  code: string;
  url: string | null;
  expires_at: string;
}

export function define(invites: Command, connect: Connect): void {
  subcommand(invites, 'create [person]', 'make a one-use Telegram invite; by default for you').action(
    async (person: string | undefined, options: Output) => {
      const api = connect();
      const { id, name } = await api.findUser(person);
      const invite = await api.request<Invite>('POST', `/v1/users/${id}/invites`);
      const way = invite.url ?? `Telegram is off. Once it is on, send the bot: /start ${invite.code}`;
      await show(options, invite, `For ${name} alone. It works once, until ${invite.expires_at}.\n${way}`);
    },
  );
}
