import { withDatabase } from '../app/host.ts';
import { INVITE_DAYS } from '../core/accounts/codes.ts';
import { authenticate } from '../core/accounts/keys.ts';
import { findPerson, revokeAllKeys } from '../core/accounts/recovery.ts';
import type { Outbox } from '../core/outbox/outbox.ts';
import { type Config, parseConfig } from '../platform/config/config.ts';
import { loadEnvironment, saveSettings } from '../platform/config/env-file.ts';
import { inspectDatabase } from '../platform/db/connection.ts';
import { HangoError } from '../platform/errors.ts';
import { createLog } from '../platform/telemetry/log.ts';
import { inviteLink } from '../telegram/addresses.ts';
import { letIn, withOutbox } from './support/host-access.ts';
import { askBotName } from './support/remote.ts';
import { oneLine, print } from './support/terminal.ts';

/** Prints the key or link alone on standard output, and what was done on standard error. */
export async function recover(config: Config, nameOrId: string | undefined, asInvite: boolean): Promise<void> {
  const bot = asInvite ? await botName(config) : undefined;
  const log = await createLog(config.logLevel);
  const { account, secret } = await withDatabase(config, log, async ({ url }) => {
    if (!(await inspectDatabase(url)).isHango)
      throw new HangoError('no_data', 'This database has no accounts yet. Run `hango init` to make the first.');
    return withOutbox(url, log, (outbox) => (bot ? invite(outbox, nameOrId, bot) : replaceKeys(outbox, nameOrId)));
  });
  console.error(`${account} They will be told of this.`);
  await print(secret);
}

interface Recovery {
  account: string;
  secret: string;
}

function botName({ env, telegram: { apiRoot, token } }: Config): Promise<string> {
  if (token) return askBotName(env, apiRoot, token);
  throw new HangoError('invalid_settings', 'An invite needs HANGO_TELEGRAM_TOKEN. Set it with `hango init`.');
}

async function invite(outbox: Outbox, nameOrId: string | undefined, bot: string): Promise<Recovery> {
  const person = await findPerson(outbox.db, nameOrId);
  return {
    account: `Whoever opens this link becomes ${oneLine(person.name)} on Telegram. It works once, for ${INVITE_DAYS} days.`,
    secret: inviteLink(bot, await letIn(outbox, person, 'invite')),
  };
}

/** Nobody can say which key was lost or who has it now, so all of them go. */
async function replaceKeys(outbox: Outbox, nameOrId: string | undefined): Promise<Recovery> {
  const { db } = outbox;
  const person = await findPerson(db, nameOrId);
  const saved = loadEnvironment(process.cwd(), {});
  const savedKey = parseConfig({ HANGO_KEY: saved.HANGO_KEY, HANGO_ADMIN_KEY: saved.HANGO_ADMIN_KEY }).client.key;
  const isSaved = savedKey !== undefined && (await authenticate(db, savedKey))?.userId === person.userId;
  const revoked = await revokeAllKeys(db, person);
  const key = await letIn(outbox, person, 'key');
  if (isSaved) saveSettings(process.cwd(), { HANGO_KEY: key });
  const keeping = isSaved ? 'It is saved in .env as HANGO_KEY.' : 'It is shown only now.';
  return {
    account: `A new key for ${oneLine(person.name)}. ${keeping} Earlier keys revoked: ${revoked}.`,
    secret: key,
  };
}
