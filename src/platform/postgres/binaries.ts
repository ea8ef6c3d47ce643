import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import type { Environment } from '../config/config.ts';
import { OLDEST_MAJOR } from '../db/connection.ts';
import { HangoError } from '../errors.ts';
import { isRoot } from '../paths.ts';

/** Where PostgreSQL's programs may be, best first. scripts/setup.sh looks in the same places. */
export function binaryFolders(env: Environment): string[] {
  return [
    ...(env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder)),
    ...versionedFolders('/usr/lib/postgresql', /^\d+$/),
    ...versionedFolders('/opt/homebrew/opt', /^postgresql/),
    ...versionedFolders('/usr/local/opt', /^postgresql/),
    join(condaPrefix(env), 'bin'),
  ];
}

/**
 * The first of `folders` that holds a whole PostgreSQL server. A cluster opens only with the major version that
 * made it, so an existing one passes that as `major`.
 */
export function findBinaries(folders: string[], env: Environment, major?: number): string {
  const others = new Set<number>();
  for (const folder of folders) {
    if (!existsSync(join(folder, 'postgres'))) continue;
    const home = dirname(realpathSync(join(folder, 'postgres')));
    const found = existsSync(join(home, 'initdb')) ? majorOf(join(home, 'postgres')) : undefined;
    if (found === undefined) continue;
    if (major === undefined ? found >= OLDEST_MAJOR : found === major) return home;
    others.add(found);
  }
  const installed = others.size > 0 ? ` (only ${[...others].join(' and ')})` : '';
  const remedy = `Install it with:\n  ${installCommand(env, major)}`;
  if (major === undefined) {
    const message = `PostgreSQL ${OLDEST_MAJOR} or later was not found${installed}, and DATABASE_URL is not set.`;
    throw new HangoError('postgres_missing', `${message} ${remedy}`);
  }
  throw new HangoError(
    'postgres_mismatch',
    `The data folder was made by PostgreSQL ${major}, which was not found${installed}. Your data is intact. \`hango restore --replace FILE\` moves a backup of it to the version that you have, or you can go on with ${major}. ${remedy}`,
  );
}

/** The folders with `pg_dump`, `pg_restore` and `psql` of version `atLeast` or later, oldest first. Never empty. */
export function findClients(env: Environment, atLeast: number): [string, ...string[]] {
  const [first, ...rest] = [...new Set(binaryFolders(env))]
    .filter((folder) => ['pg_dump', 'pg_restore', 'psql'].every((name) => existsSync(join(folder, name))))
    // Debian's /usr/bin has wrappers, which choose a version by themselves. The real programs are in /usr/lib/postgresql.
    .filter((folder) => !realpathSync(join(folder, 'pg_dump')).endsWith('pg_wrapper'))
    .map((folder) => ({ folder, major: majorOf(join(folder, 'pg_dump')) ?? 0 }))
    .filter(({ major }) => major >= atLeast)
    .sort((a, b) => a.major - b.major)
    .map(({ folder }) => folder);
  if (first !== undefined) return [first, ...rest];
  throw new HangoError(
    'postgres_missing',
    `pg_dump, pg_restore and psql of PostgreSQL ${atLeast} or later were not found. Install them with:\n  ${installCommand(env, atLeast)}`,
  );
}

function majorOf(program: string): number | undefined {
  const { stdout, status } = spawnSync(program, ['--version'], { env: {}, encoding: 'utf8' });
  return (status === 0 && Number(/\(PostgreSQL\) (\d+)/.exec(stdout)?.[1])) || undefined;
}

function versionedFolders(parent: string, name: RegExp): string[] {
  if (!existsSync(parent)) return [];
  return readdirSync(parent)
    .filter((entry) => name.test(entry))
    .sort()
    .reverse()
    .map((entry) => join(parent, entry, 'bin'));
}

/** Where setup installs PostgreSQL from conda. For root it is outside the home, so the cluster's account can read it. */
function condaPrefix(env: Environment): string {
  return join(isRoot() ? '/opt' : join(env.HOME ?? homedir(), '.local/share'), 'hango-postgresql');
}

function installCommand(env: Environment, major: number | undefined): string {
  if (process.platform === 'darwin') return `brew install postgresql@${major ?? 17}`;
  if (existsSync('/etc/debian_version')) {
    return `${isRoot() ? '' : 'sudo '}apt-get install -y postgresql${major ? `-${major}` : ''}`;
  }
  return `micromamba create -y -p "${condaPrefix(env)}" -c conda-forge postgresql${major ? `=${major}` : ''}`;
}
