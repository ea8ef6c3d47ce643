import { setTimeout as sleep } from 'node:timers/promises';
import { FEATURES } from '../../app/features.ts';
import type { Config } from '../../platform/config/config.ts';
import { checkNames } from '../../platform/config/env-file.ts';
import { isOutage } from '../../platform/db/database.ts';
import { OUTAGE_ADVICE } from '../../platform/db/outage.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { type Check, type Finding, failed, ok } from '../../platform/finding.ts';
import { print, printableJson, table } from '../support/terminal.ts';
import { checkDatabase } from './database.ts';
import { checkEnvFile, checkSubscription } from './host.ts';
import { checkAnthropic, checkLangfuse, checkOpenAi, checkOtlp, checkTelegram } from './services.ts';

/** Above every check's own limits, which give better advice. */
const LAST_RESORT_MS = 50_000;

type Result = Finding & { name: string };

const CHECKS: Record<string, Check> = {
  database: checkDatabase,
  anthropic: checkAnthropic,
  openai: checkOpenAi,
  subscription: checkSubscription,
  telegram: checkTelegram,
  langfuse: checkLangfuse,
  otlp: checkOtlp,
  ...Object.fromEntries(FEATURES.flatMap(({ checks = {} }) => Object.entries(checks))),
};

/** Wrong settings are a finding too, so they are loaded here. */
export async function doctor(loadConfig: () => Config, asJson: boolean): Promise<void> {
  const checks = await examine(loadConfig);
  const failures = checks.filter(({ status }) => status === 'failed').length;
  if (failures > 0) process.exitCode = 1;
  await print(asJson ? printableJson({ ok: failures === 0, checks }) : report(checks, failures));
}

async function examine(loadConfig: () => Config): Promise<Result[]> {
  const file = run('.env', checkEnvFile);
  let config: Config;
  let nearMisses: string[];
  try {
    nearMisses = checkNames(process.cwd(), process.env);
    config = loadConfig();
  } catch (error) {
    return [{ name: 'settings', ...failureOf(error) }, await file];
  }
  const others = Object.entries(CHECKS).map(([name, check]) => run(name, () => check(config)));
  return [{ name: 'settings', ...checkSettings(config, nearMisses) }, ...(await Promise.all([file, ...others]))];
}

function checkSettings({ anthropic, openai, ownerId }: Config, nearMisses: string[]): Finding {
  const hasModel = anthropic.apiKey || openai || ownerId;
  const problems = hasModel
    ? nearMisses
    : [...nearMisses, 'No model is set up, so nothing can answer. Run `hango init`.'];
  return problems.length === 0 ? ok('All are valid.') : failed(problems.join('\n'));
}

async function run(name: string, check: () => Finding | Promise<Finding>): Promise<Result> {
  const late = failed(`No result in ${LAST_RESORT_MS / 1000} s. Check the machine's load, and run this again.`);
  try {
    return { name, ...(await Promise.race([check(), sleep(LAST_RESORT_MS, late, { ref: false })])) };
  } catch (error) {
    return { name, ...failureOf(error) };
  }
}

/** Only hango's own messages are known to hold no secret. */
function failureOf(error: unknown): Finding {
  if (error instanceof HangoError) return failed(error.message);
  if (isOutage(error)) return failed(OUTAGE_ADVICE[error.reason]);
  return failed(`The check broke off (${codeOf(error) ?? 'no code'}). Run \`hango serve\` to see the whole error.`);
}

function report(checks: Result[], failures: number): string {
  const rows = checks.flatMap(({ name, status, message }) =>
    message.split('\n').map((line, index) => (index > 0 ? ['', '', line] : [status, name, line])),
  );
  const verdict = failures === 1 ? '1 check failed.' : `${failures || 'No'} checks failed.`;
  return `${table(rows)}\n\n${verdict}`;
}
