import { exportsTraces } from '../../../platform/telemetry/endpoints.ts';
import { type Actor, isInPrivate, requireAdmin } from '../../accounts/actor.ts';
import type { Words } from '../../words/index.ts';
import { type Command, type CommandCall, inMenu, type Reply } from './command.ts';
import { agent, answer, compact, newSession, steer, stop, undo } from './conversation.ts';
import { invite, people } from './people.ts';
import { consoleLink, language, timezone } from './personal.ts';

const start: Command = {
  ...inMenu('start'),
  scope: 'anywhere',
  run: async ({ actor, words }) => (isInPrivate(actor) ? welcome(actor, words) : words.commands.groupIntro),
};

const help: Command = {
  ...inMenu('help'),
  scope: 'anywhere',
  async run({ services, actor, words, commands }) {
    const isTraced = exportsTraces(services.config.telemetry) && services.contentLevel(actor) !== 'none';
    const scopes: Command['scope'][] = ['anywhere'];
    if (isInPrivate(actor)) scopes.push('private');
    if (isInPrivate(actor) && actor.role === 'admin') scopes.push('admin');
    const lines = menu(commands, actor.language, scopes).map(
      ({ command, description }) => `/${command} – ${description}`,
    );
    return [
      isInPrivate(actor) ? words.commands.intro : words.commands.groupIntro,
      '',
      ...lines,
      '',
      isTraced ? words.commands.traced : words.commands.notTraced,
    ].join('\n');
  },
};

/** The core's commands around those of the features, in the order of the menu. */
export function withCoreCommands(ofFeatures: readonly Command[]): Command[] {
  const conversation = [start, help, newSession, stop, steer, undo, compact, agent, answer];
  return [...conversation, ...ofFeatures, timezone, language, consoleLink, invite, people];
}

export function menu(
  commands: readonly Command[],
  tag: string | null,
  scopes: Command['scope'][],
): { command: string; description: string }[] {
  return commands.flatMap((each) =>
    each.describe && scopes.includes(each.scope) ? { command: each.name, description: each.describe(tag) } : [],
  );
}

export function welcome(actor: Actor, words: Words): string {
  return [words.joining.welcome(actor.name), ...(actor.timezone ? [] : [words.joining.askTimezone])].join('\n\n');
}

/** Undefined when there is no command of that name. A refusal is thrown as a `HangoError`. */
export async function runCommand(name: string, call: CommandCall): Promise<Reply | undefined> {
  const command = call.commands.find((each) => each.name === name.toLowerCase());
  if (!command) return undefined;
  if (command.scope !== 'anywhere' && !isInPrivate(call.actor)) return call.words.commands.privateOnly;
  if (command.scope === 'admin') requireAdmin(call.actor);
  return command.run(call);
}
