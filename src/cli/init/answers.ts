import { text } from 'node:stream/consumers';
import * as prompts from '@clack/prompts';
import { type Config, type Environment, parseConfig, settings } from '../../platform/config/config.ts';
import { loadEnvironment, parseSettings } from '../../platform/config/env-file.ts';
import { HangoError, messageOf } from '../../platform/errors.ts';
import { addressOf } from '../../runtimes/loop/providers/openai/openai.ts';
import { fetchModelNames } from '../support/probes.ts';
import { isSubscriptionOn, signedInVersion, subscriptionOffer, subscriptionSettings } from '../support/subscription.ts';
import { oneLine } from '../support/terminal.ts';

type Changes = Record<string, string>;

/** What `init` is to change, from a script or from the person. Whatever is left out stays as it is. */
export interface Answers {
  settings: Changes;
  subscription?: boolean | undefined;
  /** Moves the household's first agent to this model of the provider `openai`. */
  openaiModel?: string | undefined;
}

export interface InitOptions extends Omit<Answers, 'settings'> {
  yes?: boolean;
  stdin?: boolean;
}

/** The settings with `changes` applied. The subscription is off in them, because its owner may not exist yet. */
export function configWith(changes: Environment): Config {
  const env = loadEnvironment(process.cwd(), process.env);
  return parseConfig({ ...env, ...changes, ...subscriptionSettings(null) });
}

/** Every setting in the environment, then `more`. All are saved, since a key only works with its own server's URL. */
function exportedSettings(more: Iterable<[string, string]> = []): Changes {
  const exported = Object.entries(process.env).filter(([name]) => Object.hasOwn(settings.shape, name));
  const given = [...exported, ...more].map(([name, value = '']) => [name, value.trim()] as const);
  return Object.fromEntries(given.filter(([, value]) => value));
}

export async function scriptedAnswers({ stdin, subscription, openaiModel }: InitOptions): Promise<Answers> {
  const changes = exportedSettings(stdin ? parseSettings(await text(process.stdin), 'Standard input') : []);
  if (subscription) await signedInVersion(configWith(changes));
  return { settings: changes, subscription, openaiModel };
}

export async function askQuestions(options: InitOptions): Promise<Answers> {
  const changes = exportedSettings();
  // This takes a while, so it runs during the first questions. It is always awaited, so that its process is stopped.
  const offer = subscriptionOffer(configWith(changes));
  try {
    const chosenModel = await askProvider(changes, options.openaiModel);
    const subscription = options.subscription !== false && (await askSubscription(await offer));
    await askSetting(changes, 'HANGO_TELEGRAM_TOKEN', 'Telegram bot token, from @BotFather');
    await askLangfuse(changes);
    return { settings: changes, subscription, openaiModel: chosenModel };
  } finally {
    await offer;
  }
}

/** Awaits a prompt, and throws if the person cancels it. */
export async function answered<T>(question: Promise<T>): Promise<Exclude<T, symbol>> {
  const answer = await question;
  if (prompts.isCancel(answer)) throw new HangoError('interrupted', 'Cancelled. Nothing was changed.');
  return answer as Exclude<T, symbol>;
}

/** Adds the answer to `changes`, and returns whether there was one. Input is masked unless the setting is a URL. */
async function askSetting(
  changes: Changes,
  name: keyof typeof settings.shape,
  question: string,
  { required = false, unset = 'skips' } = {},
): Promise<boolean> {
  const fallback = configWith({}).env[name] ? 'keeps the present one' : unset;
  const message = required ? question : `${question} (Enter ${fallback})`;
  const validate = (typed = ''): string | undefined => {
    if (!typed.trim()) return required ? 'This one is needed too.' : undefined;
    const issue = settings.shape[name].safeParse(typed.trim()).error?.issues[0];
    return issue && `It ${issue.message}.`;
  };
  const prompt = name.endsWith('_URL') ? prompts.text : prompts.password;
  const answer = (await answered<string | symbol | undefined>(prompt({ message, validate })))?.trim();
  if (answer) changes[name] = answer;
  return Boolean(answer);
}

/** Returns the model to move the first agent to, which is only ever one of an OpenAI-compatible server. */
async function askProvider(changes: Changes, givenModel: string | undefined): Promise<string | undefined> {
  const provider = await answered(
    prompts.select({
      message: 'Which API answers the household?',
      options: [
        { value: 'anthropic', label: 'Anthropic' },
        { value: 'openai', label: 'An OpenAI-compatible server', hint: 'OpenAI, OpenRouter, Ollama, llama.cpp' },
        { value: 'skip', label: 'Skip' },
      ],
    }),
  );
  if (provider === 'anthropic') await askSetting(changes, 'ANTHROPIC_API_KEY', 'Anthropic API key');
  if (provider !== 'openai') return givenModel;
  await askSetting(changes, 'OPENAI_BASE_URL', 'Its URL, such as http://127.0.0.1:11434/v1', { unset: 'for OpenAI' });
  await askSetting(changes, 'OPENAI_API_KEY', 'Its API key');
  return givenModel ?? askOpenAiModel(changes);
}

async function askOpenAiModel(changes: Changes): Promise<string | undefined> {
  const { env, openai } = configWith(changes);
  if (!openai) return undefined;
  const models = await fetchModelNames(env, 'OPENAI', addressOf(openai, 'models')).catch((error: unknown): string[] => {
    prompts.log.warn(messageOf(error));
    return [];
  });
  const message = 'Which model does the first agent use?';
  const options = [...models.map((value) => ({ value, label: oneLine(value) })), { value: '', label: 'Skip' }];
  const question =
    models.length > 0
      ? prompts.autocomplete({ message, options, maxItems: 8 })
      : prompts.text({ message: `${message} (Enter skips)` });
  return (await answered<string | symbol | undefined>(question))?.trim() || undefined;
}

async function askSubscription(offer: { isAvailable: boolean; message: string }): Promise<boolean | undefined> {
  prompts.log.info(offer.message);
  if (!offer.isAvailable) return undefined;
  return answered(prompts.confirm({ message: 'Use your subscription?', initialValue: isSubscriptionOn() }));
}

async function askLangfuse(changes: Changes): Promise<void> {
  if (!(await askSetting(changes, 'LANGFUSE_PUBLIC_KEY', 'Langfuse public key, for traces'))) return;
  await askSetting(changes, 'LANGFUSE_SECRET_KEY', 'Langfuse secret key', { required: true });
  const { langfuse } = configWith(changes).telemetry;
  await askSetting(changes, 'LANGFUSE_BASE_URL', 'Langfuse URL', langfuse && { unset: `for ${langfuse.baseUrl}` });
}
