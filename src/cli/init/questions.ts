import * as prompts from '@clack/prompts';
import { settings } from '../../platform/config/config.ts';
import { codeOf, HangoError, messageOf } from '../../platform/errors.ts';
import { requireSignedIn } from '../../runtimes/claude-cli/index.ts';
import { addressOf } from '../../runtimes/loop/providers/openai/openai.ts';
import { askModels } from '../support/remote.ts';
import { oneLine } from '../support/terminal.ts';
import { type Answers, configWith, exportedSettings, type Flags, isSubscriptionOn } from './answers.ts';

const TERMS_URL = 'https://code.claude.com/docs/en/legal-and-compliance';

type Changes = Answers['settings'];

export async function askEverything(flags: Flags): Promise<Answers> {
  const changes = exportedSettings();
  const signIn = requireSignedIn(configWith(changes)).catch((error: Error) => error);
  try {
    const chosenModel = await askProvider(changes, flags.openaiModel);
    const subscription = flags.subscription !== false && (await askSubscription(await signIn));
    await askSetting(changes, 'HANGO_TELEGRAM_TOKEN', 'Telegram bot token, from @BotFather');
    await askLangfuse(changes);
    return { settings: changes, subscription, openaiModel: chosenModel };
  } finally {
    await signIn;
  }
}

export async function answered<T>(question: Promise<T>): Promise<Exclude<T, symbol>> {
  const answer = await question;
  if (prompts.isCancel(answer)) throw new HangoError('interrupted', 'Cancelled. Nothing was changed.');
  return answer as Exclude<T, symbol>;
}

/** Adds the answer to `changes`, and says whether there was one. Only a URL is shown as it is typed. */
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

/** Returns the model, if it is one of an OpenAI-compatible server. */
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
  return givenModel ?? askModel(changes);
}

async function askModel(changes: Changes): Promise<string | undefined> {
  const { env, openai } = configWith(changes);
  if (!openai) return undefined;
  const models = await askModels(env, 'OPENAI', addressOf(openai, 'models')).catch((error: unknown): string[] => {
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

async function askSubscription(signIn: string | Error): Promise<boolean | undefined> {
  if (signIn instanceof Error) {
    const isMissing = codeOf(signIn) === 'invalid_settings';
    prompts.log.info(isMissing ? 'No recent Claude Code was found, so the subscription is skipped.' : signIn.message);
    return undefined;
  }
  prompts.log.info(
    `Claude Code ${signIn} is signed in. Your own chats, and nobody else's, can run on your subscription.\nRead its terms first: ${TERMS_URL}`,
  );
  return answered(prompts.confirm({ message: 'Use your subscription?', initialValue: isSubscriptionOn() }));
}

async function askLangfuse(changes: Changes): Promise<void> {
  if (!(await askSetting(changes, 'LANGFUSE_PUBLIC_KEY', 'Langfuse public key, for traces'))) return;
  await askSetting(changes, 'LANGFUSE_SECRET_KEY', 'Langfuse secret key', { required: true });
  const { langfuse } = configWith(changes).telemetry;
  await askSetting(changes, 'LANGFUSE_BASE_URL', 'Langfuse URL', langfuse && { unset: `for ${langfuse.baseUrl}` });
}
