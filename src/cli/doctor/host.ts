import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Config } from '../../platform/config/config.ts';
import { type Finding, failed, off, ok } from '../../platform/finding.ts';
import { requireSignedIn } from '../../runtimes/claude-cli/index.ts';

export function checkEnvFile(): Finding {
  const file = resolve('.env');
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return off(`There is no ${file}. \`hango init\` writes one.`);
  if (stats.mode & 0o077) return failed(`Other accounts have access to ${file}. Run \`chmod 600 .env\`.`);
  return ok(`${file} is private.`);
}

export async function checkSubscription(config: Config): Promise<Finding> {
  if (!config.ownerId) return off('HANGO_CLAUDE_CLI_ENABLED is not true.');
  if (!config.claudeCli.serve) return off('Another node serves it, since HANGO_CLAUDE_CLI_SERVE is false.');
  return ok(`Claude Code ${await requireSignedIn(config)} is signed in. The subscription pays for its runs.`);
}
