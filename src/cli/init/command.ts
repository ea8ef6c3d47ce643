import { resolve } from 'node:path';
import { confirm, intro, log, outro } from '@clack/prompts';
import type { Config } from '../../platform/config/config.ts';
import { saveSettings } from '../../platform/config/env-file.ts';
import { inspectDatabase } from '../../platform/db/connection.ts';
import { HangoError } from '../../platform/errors.ts';
import { clusterFolder } from '../../platform/postgres/cluster.ts';
import { hasCluster } from '../../platform/postgres/swap.ts';
import { hasModel } from '../support/settings.ts';
import { isSubscriptionOn } from '../support/subscription.ts';
import { print, table } from '../support/terminal.ts';
import { type Answers, answered, askQuestions, configWith, type InitOptions, scriptedAnswers } from './answers.ts';
import { type Household, setUpHousehold } from './household.ts';

export async function init(options: InitOptions): Promise<void> {
  if (options.yes || options.stdin) return print(await apply(await scriptedAnswers(options)));
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new HangoError(
      'no_terminal',
      'There is no terminal to ask on. Run `hango init --yes` to save the settings in the environment, or `hango init --stdin` to pipe in NAME=value lines.',
    );
  }
  intro('Set up hango');
  await askAndApply(options, false);
}

/** Called by `hango serve` on a terminal without `.env`. Offers the questions if there is no model or database yet. */
export async function offerInit(config: Config): Promise<void> {
  const { databaseUrl, dataDir } = config;
  if (hasModel(config)) return;
  if (databaseUrl ? (await inspectDatabase(databaseUrl)).isHango : hasCluster(clusterFolder(dataDir))) return;
  intro('Welcome to hango');
  if (await answered(confirm({ message: 'No model is set up yet. Set up hango now?' }))) await askAndApply({}, true);
  else outro('Run `hango init` when you are ready.');
}

async function askAndApply(options: InitOptions, isStarting: boolean): Promise<void> {
  const answers = await askQuestions(options);
  log.step('Preparing the database');
  log.success(await apply(answers, isStarting));
  outro(isStarting ? 'Starting hango.' : 'Done.');
}

/** Saves the settings and sets up the database. Returns the summary to print. */
async function apply(answers: Answers, isStarting = false): Promise<string> {
  const config = configWith(answers.settings);
  if (answers.openaiModel && !config.openai)
    throw new HangoError('invalid_settings', '--openai-model needs OPENAI_API_KEY or OPENAI_BASE_URL. Set one.');
  // Saved first, so that the answers are not lost if the database fails.
  saveSettings(process.cwd(), answers.settings);
  const subscription = answers.subscription ?? (isSubscriptionOn() || undefined);
  const household = await setUpHousehold(config, { ...answers, subscription });
  const saved = { ...answers.settings, ...household.saved };
  const summary = `Saved ${resolve('.env')}${saved.HANGO_KEY ? ', with your key as HANGO_KEY' : ''}. Only you can read it.`;
  const notes = [
    ...overrideWarnings(saved),
    modelNote(config, household, Boolean(subscription)),
    answers.openaiModel &&
      !config.prices[answers.openaiModel] &&
      `Until HANGO_MODEL_PRICES has the price of ${answers.openaiModel}, budgets count it at the highest known rates.`,
  ];
  return [summary, ...notes, nextSteps(config, household, isStarting)].filter(Boolean).join('\n\n');
}

function overrideWarnings(saved: Record<string, string>): string[] {
  return Object.entries(saved)
    .filter(([name, value]) => (process.env[name]?.trim() || value) !== value)
    .map(([name]) => `Your environment has another ${name}, which wins over .env. Run \`unset ${name}\`.`);
}

function modelNote({ anthropic, openai }: Config, { provider }: Household, subscription: boolean): string | undefined {
  if (provider === 'openai' ? openai : anthropic.apiKey) return undefined;
  if (openai) return 'The first agent has no model on your server yet. Run `hango init --yes --openai-model NAME`.';
  const who = subscription ? 'Only you can get answers' : 'No agent can answer yet';
  return `${who}. Run \`hango init\` again when you have an API key.`;
}

function nextSteps({ telegram }: Config, { isServed }: Household, isStarting: boolean): string {
  const start = isServed ? 'stop it and start it again, to use these settings' : 'start the server';
  const steps = table([
    ...(isStarting ? [] : [['hango serve', start]]),
    ['hango chat', 'talk to it, from another terminal in this folder'],
    ['hango doctor', 'check the keys and everything else'],
  ]);
  const joining = telegram.token ? '\nUntil an admin is on Telegram, the server prints a link to join by.' : '';
  return `Next:\n${steps.replace(/^/gm, '  ')}${joining}`;
}
