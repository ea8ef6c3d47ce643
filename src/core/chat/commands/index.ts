import { exportsTraces } from '../../../platform/telemetry/endpoints.ts';
import { type Actor, isInPrivate, requireAdmin } from '../../accounts/actor.ts';
import type { Words } from '../../words/index.ts';
import { type ChatReply, type Command, type CommandCall, coreCommand } from './command.ts';
import { agent, answer, compact, newSession, steer, stop, undo } from './conversation.ts';
import { invite, people } from './people.ts';
import { consoleLink, language, timezone } from './personal.ts';

const start: Command = coreCommand('start', 'anywhere', async ({ actor, argument, words }) => {
  if (!isInPrivate(actor)) return words.commands.groupIntro;
  // An argument is an invite's code, which someone who is already in does not use up.
  return argument ? words.joining.alreadyIn : welcome(actor, words);
});

const help: Command = coreCommand('help', 'anywhere', async ({ services, actor, words, commands }) => {
  const isTraced = exportsTraces(services.config.telemetry) && services.contentLevel(actor) !== 'none';
  const scopes: Command['scope'][] = ['anywhere'];
  if (isInPrivate(actor)) scopes.push('private');
  if (isInPrivate(actor) && actor.role === 'admin') scopes.push('admin');
  const entries = menu(commands, actor.language, scopes);
  return [
    isInPrivate(actor) ? words.commands.intro : words.commands.groupIntro,
    entries.map(({ command, description }) => `/${command} – ${description}`).join('\n'),
    isTraced ? words.commands.traced : words.commands.notTraced,
  ].join('\n\n');
});

/** All commands in the order of the menu, where the features' come between the core's two groups. */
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

/** A refusal is thrown as a `HangoError`. */
export async function runCommand(name: string, call: CommandCall): Promise<ChatReply> {
  const command = call.commands.find((each) => each.name === name.toLowerCase());
  // In a group, an unknown command is most likely another bot's.
  if (!command) return isInPrivate(call.actor) ? call.words.commands.unknown : null;
  if (command.scope !== 'anywhere' && !isInPrivate(call.actor)) return call.words.commands.privateOnly;
  if (command.scope === 'admin') requireAdmin(call.actor);
  return command.run(call);
}
