import { z } from 'zod';
import { timeFor } from '../../core/words/index.ts';
import { cancelReminder, upcomingReminders } from './reminders.ts';
import { type Command, numbered } from '../../core/chat/commands/command.ts';

const SHOWN = 10;

/** In a group these are the group's. */
export const reminders: Command = {
  scope: 'anywhere',
  async run({ services, actor, argument, words }) {
    const [verb, operand] = argument.split(' ');
    const id = z.guid().safeParse(operand).data;
    if (verb === 'cancel' && id) {
      await cancelReminder(services, actor, id);
      return words.reminders.cancelled;
    }
    const from = Math.max(0, Number(operand) || 0);
    const upcoming = (await upcomingReminders(services.db, actor)).slice(from);
    if (upcoming.length === 0) return words.reminders.none;
    const items = upcoming.slice(0, SHOWN).map(({ id, text, due_at, cron, timezone }) => ({
      text: `${timeFor({ ...actor, timezone: actor.timezone ?? timezone }, due_at)}${cron ? ' 🔁' : ''} – ${text}`,
      command: `reminders cancel ${id}`,
    }));
    const more =
      upcoming.length > SHOWN ? { label: words.commands.more, command: `reminders from ${from + SHOWN}` } : undefined;
    return numbered(words.reminders.heading, items, words.reminders.cancel, more);
  },
};
