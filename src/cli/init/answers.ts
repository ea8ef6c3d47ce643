import { text } from 'node:stream/consumers';
import { type Config, type Environment, parseConfig, settings } from '../../platform/config/config.ts';
import { loadEnvironment, parseSettings } from '../../platform/config/env-file.ts';
import { requireSignedIn } from '../../runtimes/claude-cli/index.ts';

/** What is left out stays as it is. */
export interface Answers {
  settings: Record<string, string>;
  subscription?: boolean | undefined;
  /** Moves the household's first agent to this model of the provider `openai`. */
  openaiModel?: string | undefined;
}

export interface Flags extends Omit<Answers, 'settings'> {
  yes?: boolean;
  stdin?: boolean;
}

/** The settings as they will be. The subscription is off in them, because its owner may not be known yet. */
export function configWith(changes: Environment): Config {
  const env = loadEnvironment(process.cwd(), process.env);
  return parseConfig({ ...env, ...changes, HANGO_CLAUDE_CLI_ENABLED: 'false' });
}

export function isSubscriptionOn(): boolean {
  const { HANGO_CLAUDE_CLI_ENABLED: written } = loadEnvironment(process.cwd(), process.env);
  return settings.shape.HANGO_CLAUDE_CLI_ENABLED.safeParse(written).data ?? false;
}

/** Every setting in the environment, with `more` on top: a key means little without its server and its database. */
export function exportedSettings(more: Iterable<[string, string]> = []): Answers['settings'] {
  const exported = Object.entries(process.env).filter(([name]) => Object.hasOwn(settings.shape, name));
  const given = [...exported, ...more].map(([name, value = '']) => [name, value.trim()] as const);
  return Object.fromEntries(given.filter(([, value]) => value));
}

export async function scriptedAnswers({ stdin, subscription, openaiModel }: Flags): Promise<Answers> {
  const changes = exportedSettings(stdin ? parseSettings(await text(process.stdin), 'Standard input') : []);
  if (subscription) await requireSignedIn(configWith(changes));
  return { settings: changes, subscription, openaiModel };
}
