import type { Actor } from '../../core/accounts/actor.ts';
import { auditChange } from '../../core/accounts/audit.ts';
import { issueInvite } from '../../core/accounts/codes.ts';
import { issueKey } from '../../core/accounts/keys.ts';
import { deliver, type Outbox } from '../../core/outbox/outbox.ts';
import { wordsIn } from '../../core/words/index.ts';
import { Bus } from '../../platform/db/bus.ts';
import { openDatabase } from '../../platform/db/database.ts';
import type { Log } from '../../platform/telemetry/log.ts';

/** Does `work` in one transaction. A running hango hears at once of what it delivers. */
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

/** A new key or invite code for anybody. The host opens no account without an audit entry and a word to its owner. */
export async function letIn(outbox: Outbox, person: Actor, way: 'key' | 'invite'): Promise<string> {
  const { db } = outbox;
  const { userId, language } = person;
  await auditChange(db, person, `${way}_issued_on_host`, userId);
  await deliver(outbox, { userId }, { type: 'text', text: wordsIn(language).issuedOnHost[way] });
  if (way === 'invite') return (await issueInvite(db, person, userId)).code;
  return (await issueKey(db, person, userId, { name: 'made on the host' })).key;
}
