import { type Actor, isInPrivate, requireAdmin } from '../../accounts/actor.ts';
import { exportsTraces } from '../../../platform/config/telemetry.ts';
import type { Words } from '../../words/index.ts';
import { allowed } from '../../../features/mcp/feature.ts';
import type { Command, CommandCall, Reply } from './command.ts';
import { agent, newSession, stop, answer, compact, steer, undo } from './conversation.ts';
import { memory } from '../../../features/memory/command.ts';
import { invite, people } from './people.ts';
import { consoleLink, language, timezone, usage } from './personal.ts';
import { reminders } from '../../../features/reminders/command.ts';

const start: Command = {
  scope: 'anywhere',
  run: async ({ actor, words }) => (isInPrivate(actor) ? welcome(actor, words) : words.commands.groupIntro),
};

const help: Command = {
  scope: 'anywhere',
  async run({ services, actor, words }) {
    const isTraced = exportsTraces(services.config.telemetry) && services.contentLevel(actor) !== 'none';
    const scopes: Command['scope'][] = ['anywhere'];
    if (isInPrivate(actor)) scopes.push('private');
    if (isInPrivate(actor) && actor.role === 'admin') scopes.push('admin');
    const lines = menu(words, scopes).map(({ command, description }) => `/${command} – ${description}`);
    return [
      isInPrivate(actor) ? words.commands.intro : words.commands.groupIntro,
      '',
      ...lines,
      '',
      isTraced ? words.commands.traced : words.commands.notTraced,
    ].join('\n');
  },
};

/** In the order of the menu. */
const COMMANDS: Record<keyof Words['menu'], Command> = {
  start,
  help,
  new: newSession,
  stop,
  steer,
  undo,
  compact,
  agent,
  usage,
  memory,
  reminders,
  allowed,
  timezone,
  language,
  console: consoleLink,
  invite,
  people,
};
const NAMES = Object.keys(COMMANDS) as (keyof typeof COMMANDS)[];

export function menu(words: Words, scopes: Command['scope'][]): { command: string; description: string }[] {
  return NAMES.filter((name) => scopes.includes(COMMANDS[name].scope)).map((name) => ({
    command: name,
    description: words.menu[name],
  }));
}

export function welcome(actor: Actor, words: Words): string {
  return [words.joining.welcome(actor.name), ...(actor.timezone ? [] : [words.joining.askTimezone])].join('\n\n');
}

/** Undefined when there is no command of that name. A refusal is thrown as a `HangoError`. */
export async function runCommand(name: string, call: CommandCall): Promise<Reply | undefined> {
  if (name === 'answer') return answer.run(call);
  const known = NAMES.find((each) => each === name.toLowerCase());
  if (!known) return undefined;
  const command = COMMANDS[known];
  if (command.scope !== 'anywhere' && !isInPrivate(call.actor)) return call.words.commands.privateOnly;
  if (command.scope === 'admin') requireAdmin(call.actor);
  return command.run(call);
}
