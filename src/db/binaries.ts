import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { HangoError } from '../common/errors.ts';
import type { Environment } from '../config/config.ts';

export const OLDEST_MAJOR = 15;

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
    const found = existsSync(join(home, 'initdb')) ? majorOf(home) : undefined;
    if (found === undefined) continue;
    if (major === undefined ? found >= OLDEST_MAJOR : found === major) return home;
    others.add(found);
  }
  const installed = others.size > 0 ? ` (only ${[...others].join(' and ')})` : '';
  const remedy = `Install it with:\n  ${installCommand(env, major)}`;
  throw major === undefined
    ? new HangoError(
        'postgres_missing',
        `PostgreSQL ${OLDEST_MAJOR} or later was not found${installed}, and DATABASE_URL is not set. ${remedy}`,
      )
    : new HangoError(
        'postgres_mismatch',
        `The data folder was made by PostgreSQL ${major}, which was not found${installed}. Your data is intact. ${remedy}`,
      );
}

function majorOf(folder: string): number | undefined {
  const { stdout, status } = spawnSync(join(folder, 'postgres'), ['--version'], { env: {}, encoding: 'utf8' });
  const version = status === 0 ? /\(PostgreSQL\) (\d+)/.exec(stdout)?.[1] : undefined;
  return version === undefined ? undefined : Number(version);
}

function versionedFolders(parent: string, name: RegExp): string[] {
  if (!existsSync(parent)) return [];
  return readdirSync(parent)
    .filter((entry) => name.test(entry))
    .sort()
    .reverse()
    .map((entry) => join(parent, entry, 'bin'));
}

/** Root's is outside its home, where the account that runs the cluster can read it. */
function condaPrefix(env: Environment): string {
  return join(process.getuid?.() === 0 ? '/opt' : join(env.HOME ?? homedir(), '.local/share'), 'hango-postgresql');
}

function installCommand(env: Environment, major: number | undefined): string {
  if (process.platform === 'darwin') return `brew install postgresql@${major ?? 17}`;
  if (existsSync('/etc/debian_version')) {
    return `${process.getuid?.() === 0 ? '' : 'sudo '}apt-get install -y postgresql${major ? `-${major}` : ''}`;
  }
  return `micromamba create -y -p "${condaPrefix(env)}" -c conda-forge postgresql${major ? `=${major}` : ''}`;
}
