import { access, constants } from 'node:fs/promises';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Environment } from '../config/config.ts';
import { IS_SERVED, OLDEST_MAJOR, VERSION_TABLE, VISIBLE_TABLES } from '../db/connection.ts';
import { latestVersion } from '../db/migrate.ts';
import { codeOf, HangoError, messageOf } from '../errors.ts';
import { findClients } from './binaries.ts';
import { startClient, type Target } from './client-program.ts';

/** Drops hango's tables and functions. It checks for a running node last, when its locks keep any other from starting. */
const DROP_EVERYTHING = `do $$ declare name text; begin
  for name in ${VISIBLE_TABLES} loop execute format('drop table if exists %s cascade', name); end loop;
  for name in select oid::regprocedure from pg_proc
    where pg_function_is_visible(oid) and pronamespace <> 'pg_catalog'::regnamespace
      and oid not in (select objid from pg_depend where deptype = 'e')
  loop execute format('drop routine if exists %s cascade', name); end loop;
  if ${IS_SERVED} then raise 'a hango has started on this database'; end if;
end $$;`;

/** Only the newest `pg_restore` reads the files of every `pg_dump`. */
function newestProgram(env: Environment, name: string): string {
  return join(findClients(env, OLDEST_MAJOR).at(-1) as string, name);
}

/** Reads all of `file`, and throws unless it is a whole backup of a schema that this hango knows. */
export async function checkBackup(file: string, env: Environment, signal: AbortSignal): Promise<void> {
  const bad = (problem: string): HangoError => new HangoError('bad_backup', `${file} ${problem}`);
  await access(file, constants.R_OK).catch((error: unknown) => {
    throw bad(`cannot be read (${codeOf(error)}). Check its path and permissions.`);
  });
  const program = newestProgram(env, 'pg_restore');
  const read = async (...args: string[]): Promise<string> => {
    const { stdout, ended } = startClient(program, ['--format=custom', ...args, file], signal);
    return (await Promise.all([text(stdout), ended]))[0];
  };
  await read(`--file=${devNull}`).catch((error: unknown) => {
    signal.throwIfAborted();
    const cause = messageOf(error);
    if (cause.includes('unsupported version'))
      throw bad('was written by a later PostgreSQL than any here. Install the version that wrote it, and try again.');
    throw bad(`is not a whole hango backup (${cause}). Copy it again, or use another file from \`hango backup\`.`);
  });
  const migrations = await read('--file=-', '--data-only', `--table=${VERSION_TABLE}`);
  const version = Math.max(0, ...(migrations.match(/^\d+(?=\t)/gm) ?? []).map(Number));
  if (version === 0) throw bad('is a dump of something else. Use a file from `hango backup`.');
  const known = latestVersion();
  if (version > known) {
    throw new HangoError(
      'database_too_new',
      `${file} is at schema version ${version}, but this hango knows only ${known}. Upgrade hango, then restore it.`,
    );
  }
}

/**
 * Replaces the database's tables with those in `file` and runs the SQL in `afterwards`, in one transaction. The
 * commit is sent last, so a failure or a kill at any point changes nothing. The URL's role owns what is restored.
 */
export async function loadBackup({ url, env, signal }: Target, file: string, afterwards: string): Promise<void> {
  const plain = ['--no-owner', '--no-privileges', '--no-comments', '--no-tablespaces'];
  const strict = ['--no-psqlrc', '--no-password', '--quiet', '--set=ON_ERROR_STOP=1', '--set=VERBOSITY=terse'];
  const psql = startClient(newestProgram(env, 'psql'), [...strict, `--output=${devNull}`], signal, url);

  async function* script(): AsyncGenerator<string> {
    yield `begin; set client_min_messages = error; set lock_timeout = '30s'; ${DROP_EVERYTHING}\n`;
    const dump = startClient(newestProgram(env, 'pg_restore'), [...plain, '--file=-', file], signal);
    let isFirst = true;
    for await (const chunk of dump.stdout.setEncoding('utf8') as AsyncIterable<string>) {
      // From version 17 the preamble has this line, which older servers refuse.
      yield isFirst ? chunk.replace(/^SET transaction_timeout = 0;$/m, '') : chunk;
      isFirst = false;
    }
    await dump.ended;
    yield `reset search_path; ${afterwards}; analyze; commit;\n`;
  }

  const [piped, exited] = await Promise.allSettled([pipeline(script, psql.stdin), psql.ended]);
  const failure = [exited, piped].find((result) => result.status === 'rejected');
  if (!failure) return;
  throw new HangoError(
    'restore_failed',
    `Nothing was restored, and the database is as it was: ${messageOf(failure.reason)}\nCheck that it has free space and that the user in DATABASE_URL, if set, owns it.`,
  );
}
