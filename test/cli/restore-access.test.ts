import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startApp } from '../../src/app/app.ts';
import { issueSignInCode } from '../../src/core/accounts/codes.ts';
import { findActor } from '../../src/core/accounts/users.ts';
import { parseConfig } from '../../src/platform/config/config.ts';
import { connect, inspectDatabase } from '../../src/platform/db/connection.ts';
import type { Database } from '../../src/platform/db/database.ts';
import { writeBackup } from '../../src/platform/postgres/backup.ts';
import { createLog } from '../../src/platform/telemetry/log.ts';
import { type Client, createClient } from '../support/client.ts';
import { type Env, type Hango, startHango } from '../support/hango.ts';
import { createDatabase, query, scratchDir } from '../support/postgres.ts';
import { runHango, spawnHango } from '../support/server-process.ts';
import { joinTelegram, startTelegramHango, type TelegramHango } from '../support/telegram.ts';

const urlOf = ({ app }: Pick<Hango, 'app'>) => (app().services.db as Database).url;
const statusOf = async (client: Client) => (await client.request('GET', '/v1/me')).status;
const names = async (admin: Client) => (await admin.get('/v1/users')).data.map(({ name }) => name).sort();

async function backUp({ app, env }: Pick<Hango, 'app' | 'env'>): Promise<string> {
  const file = join(scratchDir(), 'hango.dump');
  await writeBackup({ url: urlOf({ app }), env, signal: new AbortController().signal }, file);
  return file;
}

/** Returns what the command printed. */
async function restoreInto(env: Env, file: string): Promise<string> {
  const { code, stdout, stderr } = await runHango(['restore', '--replace', file], env);
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

async function restore(hango: Pick<Hango, 'restart' | 'env'>, file: string, before?: () => unknown): Promise<string> {
  let printed = '';
  await hango.restart({}, async () => {
    await before?.();
    printed = await restoreInto(hango.env, file);
  });
  return printed;
}

describe.each([
  ['DATABASE_URL', false],
  ['a private cluster that is too damaged to back up', true],
])('after a restore over %s', (_, isPrivate) => {
  let hango: TelegramHango;
  let made: Awaited<ReturnType<typeof backUpThenRevoke>>;

  async function backUpThenRevoke() {
    const { admin, telegram } = hango;
    const { db } = hango.app().services;
    const [removed, rotated, demoted, unused] = [
      await hango.member({ name: 'Removed' }),
      await hango.member({ name: 'Rotated' }),
      await hango.member({ name: 'Demoted', role: 'admin' }),
      await hango.member({ name: 'Unused' }),
    ];
    await removed.post('/v1/memories', { text: 'A private matter.' });
    await removed.run({ agent_id: (await removed.get('/v1/me')).default_agent_id, input: 'A private matter.' });
    const left = await hango.join('Left');
    const moved = await hango.member({ name: 'Moved' });
    const invite = async (by: Client, id: string) => (await by.post(`/v1/users/${id}/invites`)).code;
    const movedOwn = createClient(hango.url, (await moved.post(`/v1/users/${moved.id}/keys`)).key);
    const [oldPhone, newPhone] = [telegram.person(), telegram.person()];
    const invited = await admin.post('/v1/users', { name: 'Invited' });
    await oldPhone.ask(`/start ${await invite(movedOwn, moved.id)}`);
    const signIn = async (code: string) => admin.request('POST', '/v1/sign-in', { code });
    const codeFor = async (id: string) => issueSignInCode(db, (await findActor(db, id))!);
    const movedConsole = createClient(hango.url, (await signIn(await codeFor(moved.id))).body.key);
    const movedInvite = await invite(movedConsole, moved.id);
    const [replacedInvite, usedCode] = [await invite(admin, invited.id), await codeFor(rotated.id)];
    const file = await backUp(hango);

    for (const id of [removed.id, left.userId]) await admin.delete(`/v1/users/${id}`);
    const [oldKey] = (await rotated.get(`/v1/users/${rotated.id}/keys`)).data;
    const newKey = createClient(hango.url, (await rotated.post(`/v1/users/${rotated.id}/keys`)).key);
    await newKey.delete(`/v1/users/${rotated.id}/keys/${oldKey.id}`);
    await admin.patch(`/v1/users/${demoted.id}`, { role: 'member' });
    await statusOf(unused);
    await newPhone.ask(`/start ${movedInvite}`);
    await invite(admin, invited.id);
    await signIn(usedCode);
    await hango.member({ name: 'Newcomer' });
    const [{ path }] = await query(urlOf(hango), `select pg_relation_filepath('memories') as path`);
    const damage = () => writeFileSync(join(hango.dir, 'postgres', path), Buffer.alloc(8192, 'damage'));
    const printed = await restore(hango, file, isPrivate ? damage : undefined);
    const codes = { invites: [replacedInvite, movedInvite], used: () => signIn(usedCode) };
    return { removed, left, rotated, newKey, demoted, unused, movedConsole, oldPhone, newPhone, codes, printed };
  }

  beforeAll(async () => {
    hango = await startTelegramHango({ env: isPrivate ? { DATABASE_URL: undefined } : {} });
    made = await backUpThenRevoke();
  }, 90_000);
  afterAll(() => hango.stop());

  test('removed people stay out, and their private data stays deleted', async () => {
    expect(await statusOf(made.removed)).toBe(401);
    expect((await made.left.ask('hello')).text).toMatch(/private/);
    expect(await names(hango.admin)).toEqual(['Admin', 'Demoted', 'Invited', 'Moved', 'Rotated', 'Unused']);
    expect(await query(urlOf(hango), 'select id from memories union all select id from messages')).toEqual([]);
  });

  test('a revoked key stays revoked, and the key that replaced it works', async () => {
    expect([await statusOf(made.rotated), await statusOf(made.newKey)]).toEqual([401, 200]);
  });

  test('a replaced Telegram account and its console key stay out, and the new account works', async () => {
    expect((await made.oldPhone.ask('hello')).text).toMatch(/private/);
    expect(await statusOf(made.movedConsole)).toBe(401);
    expect((await made.newPhone.ask('hello')).text).toBe('ok');
  });

  test('used and replaced invites and sign-in codes stay void', async () => {
    for (const code of made.codes.invites)
      expect((await hango.telegram.person().ask(`/start ${code}`)).text).toMatch(/expired/);
    expect((await made.codes.used()).status).toBe(401);
  });

  test('a demoted admin stays a member, and an account taken into use stays closed to admins', async () => {
    expect((await hango.admin.request('POST', `/v1/users/${made.unused.id}/keys`)).status).toBe(403);
    expect(await made.demoted.get('/v1/me')).toMatchObject({ role: 'member' });
  });

  test('the command says who stays removed, who is gone and who has access', () => {
    expect(made.printed).toContain(isPrivate ? 'cannot be backed up' : 'Saved the present data');
    expect(made.printed).toMatch(/stay removed: Removed, Left\n.*invite again: Newcomer\n/);
    expect(made.printed).toMatch(/Moved +member +Telegram\n/);
  });
});

test('a restore that leaves no admin a way in names the command that gives one', async () => {
  const hango = await startHango();
  await hango.sql('update api_keys set expires_at = now()');
  const [, id] = (await restore(hango, await backUp(hango))).match(/No admin can get in: `hango recover (\S+)`/)!;
  const { stdout: key } = await runHango(['recover', id], hango.env);
  expect(await statusOf(createClient(hango.url, key.trim()))).toBe(200);
  await hango.stop();
});

test('older and newer backups in turn keep every removal, and remove nobody else', async () => {
  const hango = await startHango();
  const first = await backUp(hango);
  const [stays, goes] = [await hango.member({ name: 'Stays' }), await hango.member({ name: 'Goes' })];
  const second = await backUp(hango);
  await hango.admin.delete(`/v1/users/${goes.id}`);
  await restore(hango, first);
  expect(await names(hango.admin)).toEqual(['Admin']);
  // As if a later release had migrated the data that is replaced.
  const migrateFurther = `insert into hango_migrations (version) values (999); alter table users add about text`;
  await restore(hango, second, () => hango.sql(migrateFurther));
  expect([await statusOf(stays), await statusOf(goes)]).toEqual([200, 401]);
  await hango.stop();
});

describe('with a backup from before the only admin handed over and left', () => {
  let hango: TelegramHango;
  let successor: Client & { id: string };
  let early: string;
  let late: string;

  /** A new database that holds `file`. */
  async function copyOf(file: string): Promise<{ env: Env; url: string; printed: string }> {
    const url = await createDatabase();
    const env = { ...hango.env, DATABASE_URL: url, HANGO_TELEGRAM_TOKEN: undefined };
    return { env, url, printed: await restoreInto(env, file) };
  }

  /** The statuses that the former admin's key and the successor's get. */
  async function statusesOn(env: Env): Promise<number[]> {
    const app = await startApp(parseConfig(env), await createLog('silent'));
    const clients = [hango.admin, successor].map(({ key }) => createClient(() => app.url, key));
    const asked = clients.map(async (client) => (await client.request('GET', '/v1/users')).status);
    return Promise.all(asked).finally(() => app.stop());
  }

  const blocked = (url: string) =>
    expect.poll(() =>
      query(url, `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`),
    );

  beforeAll(async () => {
    hango = await startTelegramHango();
    await joinTelegram(hango.telegram, hango.admin, hango.ownerId, { first_name: 'Founder' });
    early = await backUp(hango);
    successor = await hango.member({ name: 'Successor', role: 'admin' });
    await statusOf(successor);
    await successor.delete(`/v1/users/${hango.ownerId}`);
    late = await backUp(hango);
  });
  afterAll(() => hango.stop());

  test('with no old data the restore lists who has access, and stale data undoes no later change', async () => {
    const { env, printed } = await copyOf(early);
    expect(printed).toMatch(/as at the backup.*\n +Founder +admin +1 key, Telegram\n.*hango recover/s);
    await restoreInto(env, late);
    expect(await statusesOn(env)).toEqual([401, 200]);
  });

  test("another household's data removes nobody, even with the same first admin's id", async () => {
    const other = await startHango({
      env: { HANGO_CLAUDE_CLI_OWNER_USER_ID: hango.ownerId, HANGO_ADMIN_KEY: undefined },
    });
    expect(await restore(other, early)).toMatch(/another household.*Founder +admin +1 key, Telegram/s);
    expect(await statusOf(other.admin)).toBe(200);
    await other.stop();
  });

  test('the successor is kept, also when the restore is killed once the backup is loaded', async () => {
    const { env, url } = await copyOf(late);
    // An event trigger holds the restore at its last step, for as long as this connection has the lock.
    const holder = await connect(url);
    await holder.query(`create schema hold; create function hold.wait() returns event_trigger language plpgsql as $$
      begin
        if current_setting('application_name') = 'hango' then perform from hold.gate for update; end if;
      end $$;
      create table hold.gate as select 1 as id;
      create event trigger hold on ddl_command_start when tag in ('DROP TABLE') execute function hold.wait()`);
    await holder.query('begin; select from hold.gate for update');
    const restoring = spawnHango(['restore', '--replace', early], env);
    await blocked(url).toHaveLength(1);
    await restoring.kill();
    await holder.query('drop event trigger hold; commit');
    await holder.end();

    expect((await inspectDatabase(url)).isRestoreUnfinished).toBe(true);
    expect(await statusesOn(env)).toEqual([401, 200]);
  });

  test('a start that meets the last moments of a killed restore waits for it, and finishes it', async () => {
    const { env, url } = await copyOf(late);
    // The load ends with `analyze; commit`, which psql goes on to run without hango. This lock holds up the first.
    const holder = await connect(url);
    await holder.query('create schema hold; create table hold.gate ()');
    await holder.query('begin; lock table hold.gate');
    const restoring = spawnHango(['restore', '--replace', early], env);
    await blocked(url).toHaveLength(1);
    await restoring.kill();
    const statuses = statusesOn(env);
    await blocked(url).toHaveLength(2);
    await holder.end();
    expect(await statuses).toEqual([401, 200]);
  });
});
