import { withDatabase } from '../app/host.ts';
import type { Actor } from '../core/accounts/actor.ts';
import { auditChange } from '../core/accounts/audit.ts';
import { INVITE_DAYS, issueInvite } from '../core/accounts/codes.ts';
import { authenticate, issueKey } from '../core/accounts/keys.ts';
import { findPerson, revokeAllKeys } from '../core/accounts/recovery.ts';
import { deliver, type Outbox } from '../core/outbox/outbox.ts';
import { wordsIn } from '../core/words/index.ts';
import { type Config, parseConfig } from '../platform/config/config.ts';
import { loadEnvironment, saveSettings } from '../platform/config/env-file.ts';
import { Bus } from '../platform/db/bus.ts';
import { inspectDatabase } from '../platform/db/connection.ts';
import { openDatabase } from '../platform/db/database.ts';
import { HangoError } from '../platform/errors.ts';
import { createLog, type Log } from '../platform/telemetry/log.ts';
import { inviteLink } from '../telegram/addresses.ts';
import { fetchBotName } from './support/probes.ts';
import { oneLine, print } from './support/terminal.ts';

/** Prints the key or link alone on standard output, and what was done on standard error. */
export async function recover(config: Config, nameOrId: string | undefined, asInvite: boolean): Promise<void> {
  const bot = asInvite ? await requireBot(config) : undefined;
  const log = await createLog(config.logLevel);
  const { summary, secret } = await withDatabase(config, log, async ({ url }) => {
    if (!(await inspectDatabase(url)).isHango)
      throw new HangoError('no_data', 'This database has no accounts yet. Run `hango init` to make the first.');
    return withOutbox(url, log, async (outbox) => {
      const person = await findPerson(outbox.db, nameOrId);
      return bot ? invite(outbox, person, bot) : replaceKeys(outbox, person);
    });
  });
  console.error(`${summary} They will be told of this.`);
  await print(secret);
}

type Recovery = { summary: string; secret: string };

function requireBot({ env, telegram: { apiRoot, token } }: Config): Promise<string> {
  if (token) return fetchBotName(env, apiRoot, token);
  throw new HangoError('invalid_settings', 'An invite needs HANGO_TELEGRAM_TOKEN. Set it with `hango init`.');
}

async function invite(outbox: Outbox, person: Actor, bot: string): Promise<Recovery> {
  return {
    summary: `Whoever opens this link becomes ${oneLine(person.name)} on Telegram. It works once, for ${INVITE_DAYS} days.`,
    secret: inviteLink(bot, await issueCredential(outbox, person, 'invite')),
  };
}

/** Revokes all of the person's keys, since nobody can say which one was lost or who has it now. */
async function replaceKeys(outbox: Outbox, person: Actor): Promise<Recovery> {
  const { db } = outbox;
  const saved = loadEnvironment(process.cwd(), {});
  const savedKey = parseConfig({ HANGO_KEY: saved.HANGO_KEY, HANGO_ADMIN_KEY: saved.HANGO_ADMIN_KEY }).client.key;
  const isSaved = savedKey !== undefined && (await authenticate(db, savedKey))?.userId === person.userId;
  const revoked = await revokeAllKeys(db, person);
  const secret = await issueCredential(outbox, person, 'key');
  if (isSaved) saveSettings(process.cwd(), { HANGO_KEY: secret });
  const keeping = isSaved ? 'It is saved in .env as HANGO_KEY.' : 'It is shown only now.';
  return { summary: `A new key for ${oneLine(person.name)}. ${keeping} Earlier keys revoked: ${revoked}.`, secret };
}

/** Runs `work` in one transaction. If hango is running, it is notified of any message that `work` puts in the outbox. */
export async function withOutbox<T>(url: string, log: Log, work: (outbox: Outbox) => Promise<T>): Promise<T> {
  const [db, bus] = [openDatabase(url, log), new Bus(url, log)];
  try {
    await bus.connect();
    return await db.transaction((tx) => work({ db: tx, bus }));
  } finally {
    await bus.close();
    await db.close();
  }
}

/** Issues a key or an invite code for any account. It is always audited, and the account's owner is always told. */
export async function issueCredential(outbox: Outbox, person: Actor, kind: 'key' | 'invite'): Promise<string> {
  const { db } = outbox;
  const { userId, language } = person;
  await auditChange(db, person, `${kind}_issued_on_host`, userId);
  await deliver(outbox, { userId }, { type: 'text', text: wordsIn(language).issuedOnHost[kind] });
  if (kind === 'invite') return (await issueInvite(db, person, userId)).code;
  return (await issueKey(db, person, userId, { name: 'made on the host' })).key;
}
