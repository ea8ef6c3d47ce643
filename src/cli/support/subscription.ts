// What `init`, `doctor` and `serve` know of the subscription runtime: its settings, and whether Claude Code is signed in.

import { type Config, settings } from '../../platform/config/config.ts';
import { loadEnvironment } from '../../platform/config/env-file.ts';
import { codeOf, messageOf } from '../../platform/errors.ts';
import { type Finding, off, ok } from '../../platform/finding.ts';

const TERMS_URL = 'https://code.claude.com/docs/en/legal-and-compliance';

export const HOW_TO_ENABLE = 'set HANGO_CLAUDE_CLI_ENABLED=true and HANGO_CLAUDE_CLI_OWNER_USER_ID=<your user id>';
export const UNKNOWN_OWNER =
  'HANGO_CLAUDE_CLI_OWNER_USER_ID names nobody in this database. Run `hango init` to set it.';

/** The settings that turn the subscription on for `ownerId`, or off if that is null. */
export function subscriptionSettings(ownerId: string | null): Record<string, string> {
  if (!ownerId) return { HANGO_CLAUDE_CLI_ENABLED: 'false' };
  return { HANGO_CLAUDE_CLI_ENABLED: 'true', HANGO_CLAUDE_CLI_OWNER_USER_ID: ownerId };
}

/** Unlike `config.ownerId`, this can be read while the settings still lack an owner. */
export function isSubscriptionOn(): boolean {
  const { HANGO_CLAUDE_CLI_ENABLED: written } = loadEnvironment(process.cwd(), process.env);
  return settings.shape.HANGO_CLAUDE_CLI_ENABLED.safeParse(written).data ?? false;
}

/** Returns Claude Code's version, or throws unless it is signed in to a subscription. Only this loads the runtime. */
export async function signedInVersion(config: Config): Promise<string> {
  return (await import('../../runtimes/claude-cli/index.ts')).requireSignedIn(config);
}

/** Whether `init` can offer the subscription, and what it says either way. Never rejects. */
export async function subscriptionOffer(config: Config): Promise<{ isAvailable: boolean; message: string }> {
  try {
    const version = await signedInVersion(config);
    const message = `Claude Code ${version} is signed in. Your own chats, and nobody else's, can run on your subscription.\nRead its terms first: ${TERMS_URL}`;
    return { isAvailable: true, message };
  } catch (error) {
    const isMissing = codeOf(error) === 'invalid_settings';
    const message = isMissing ? 'No recent Claude Code was found, so the subscription is skipped.' : messageOf(error);
    return { isAvailable: false, message };
  }
}

export async function checkSubscription(config: Config): Promise<Finding> {
  if (!config.ownerId) return off('HANGO_CLAUDE_CLI_ENABLED is not true.');
  if (!config.claudeCli.serve) return off('Another node serves it, since HANGO_CLAUDE_CLI_SERVE is false.');
  return ok(`Claude Code ${await signedInVersion(config)} is signed in. The subscription pays for its runs.`);
}
