import { listConsents, withdrawConsent } from '../../core/tools/consents.ts';
import { type Command, numbered } from '../../core/chat/commands/command.ts';

/** The MCP servers for which the person has said "always", with buttons to take that back. */
export const allowed: Command = {
  scope: 'private',
  async run({ services: { db }, actor, argument, words }) {
    const [verb, server] = argument.split(' ');
    if (verb === 'withdraw' && server) {
      await withdrawConsent(db, actor, server);
      return words.approvals.willAsk;
    }
    const items = (await listConsents(db, actor)).map((text) => ({ text, command: `allowed withdraw ${text}` }));
    if (items.length === 0) return words.approvals.noServers;
    return numbered(words.approvals.servers, items, words.approvals.askAgain, undefined);
  },
};
