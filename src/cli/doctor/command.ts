import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FEATURES } from '../../app/features.ts';
import type { Config } from '../../platform/config/config.ts';
import { checkNames } from '../../platform/config/env-file.ts';
import { isOutage } from '../../platform/db/database.ts';
import { OUTAGE_ADVICE } from '../../platform/db/outage.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { type Check, type Finding, failed, off, ok } from '../../platform/finding.ts';
import { hasModel, readConfig } from '../support/settings.ts';
import { checkSubscription } from '../support/subscription.ts';
import { print, printableJson, table } from '../support/terminal.ts';
import { checkDatabase } from './database.ts';
import { checkAnthropic, checkLangfuse, checkOpenAi, checkOtlp, checkTelegram } from './services.ts';

/** Longer than any check's own timeout, since those give more specific advice. */
const CHECK_TIMEOUT_MS = 50_000;
const NO_MODEL = 'No model is set up, so nothing can answer. Run `hango init`.';

type NamedFinding = Finding & { name: string };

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

export async function doctor(asJson: boolean): Promise<void> {
  const checks = await runChecks();
  const failures = checks.filter(({ status }) => status === 'failed').length;
  if (failures > 0) process.exitCode = 1;
  await print(asJson ? printableJson({ ok: failures === 0, checks }) : formatFindings(checks, failures));
}

/** The settings are read here, because invalid ones are a finding to report like any other. */
async function runChecks(): Promise<NamedFinding[]> {
  const file = runCheck('.env', checkEnvFile);
  let config: Config;
  let nearMisses: string[];
  try {
    nearMisses = checkNames(process.cwd(), process.env);
    config = readConfig();
  } catch (error) {
    return [{ name: 'settings', ...findingFor(error) }, await file];
  }
  const others = Object.entries(CHECKS).map(([name, check]) => runCheck(name, () => check(config)));
  return [{ name: 'settings', ...checkSettings(config, nearMisses) }, ...(await Promise.all([file, ...others]))];
}

function checkSettings(config: Config, nearMisses: string[]): Finding {
  const problems = hasModel(config) ? nearMisses : [...nearMisses, NO_MODEL];
  return problems.length === 0 ? ok('All are valid.') : failed(problems.join('\n'));
}

function checkEnvFile(): Finding {
  const file = resolve('.env');
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return off(`There is no ${file}. \`hango init\` writes one.`);
  if (stats.mode & 0o077) return failed(`Other accounts have access to ${file}. Run \`chmod 600 .env\`.`);
  return ok(`${file} is private.`);
}

async function runCheck(name: string, check: () => Finding | Promise<Finding>): Promise<NamedFinding> {
  const late = failed(`No result in ${CHECK_TIMEOUT_MS / 1000} s. Check the machine's load, and run this again.`);
  try {
    return { name, ...(await Promise.race([check(), sleep(CHECK_TIMEOUT_MS, late, { ref: false })])) };
  } catch (error) {
    return { name, ...findingFor(error) };
  }
}

/** Shows only hango's own messages, since any other error's may hold a secret. */
function findingFor(error: unknown): Finding {
  if (error instanceof HangoError) return failed(error.message);
  if (isOutage(error)) return failed(OUTAGE_ADVICE[error.reason]);
  return failed(`The check broke off (${codeOf(error) ?? 'no code'}). Run \`hango serve\` to see the whole error.`);
}

function formatFindings(checks: NamedFinding[], failures: number): string {
  const rows = checks.flatMap(({ name, status, message }) =>
    message.split('\n').map((line, index) => (index > 0 ? ['', '', line] : [status, name, line])),
  );
  const verdict = failures === 1 ? '1 check failed.' : `${failures || 'No'} checks failed.`;
  return `${table(rows)}\n\n${verdict}`;
}
