import { z } from 'zod';
import { type Command, numbered } from '../../core/chat/commands/command.ts';
import type { Feature } from '../../core/feature.ts';
import { timeFor } from '../../platform/languages.ts';
import { firing } from './firing.ts';
import { cancelReminder, markDueAsRestored, passOnGroupReminders, upcomingReminders } from './reminders.ts';
import { reminderRoutes } from './routes.ts';
import { reminderTools } from './tools.ts';
import { wordsIn } from './words.ts';

const SHOWN = 10;

/** In a group these are the group's. */
const command: Command = {
  name: 'reminders',
  describe: (language) => wordsIn(language).menu,
  scope: 'anywhere',
  async run({ services, actor, argument, words }) {
    const own = wordsIn(actor.language);
    const [verb, operand] = argument.split(' ');
    const id = z.guid().safeParse(operand).data;
    if (verb === 'cancel' && id) {
      await cancelReminder(services, actor, id);
      return own.cancelled;
    }
    const from = Math.max(0, Number(operand) || 0);
    const upcoming = (await upcomingReminders(services.db, actor)).slice(from);
    if (upcoming.length === 0) return own.none;
    const items = upcoming.slice(0, SHOWN).map(({ id, text, due_at, cron, timezone }) => ({
      text: `${timeFor({ ...actor, timezone: actor.timezone ?? timezone }, due_at)}${cron ? ' 🔁' : ''} – ${text}`,
      command: `reminders cancel ${id}`,
    }));
    const more =
      upcoming.length > SHOWN ? { label: words.commands.more, command: `reminders from ${from + SHOWN}` } : undefined;
    return numbered(own.heading, items, own.cancel, more);
  },
};

export const reminders: Feature = {
  tools: reminderTools,
  routes: reminderRoutes,
  commands: [command],
  jobs: (services) => [firing(services)],
  onRemovePerson: passOnGroupReminders,
  onRestore: markDueAsRestored,
};
