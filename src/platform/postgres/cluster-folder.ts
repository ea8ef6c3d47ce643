import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Environment } from '../config/config.ts';
import { HangoError } from '../errors.ts';
import { syncFolder } from '../paths.ts';
import { binaryFolders, findBinaries } from './binaries.ts';
import { lockFolder } from './cluster-lock.ts';
import { isRoot, runProgram, unprivilegedAccount } from './cluster-program.ts';

export const SOCKET_FILE = '.s.PGSQL.5432';
const LONGEST_SOCKET_PATH = 103;
const ROLE = 'hango';

/** Makes the cluster under another name first, so that `folder` is either whole or absent after a crash. */
export async function createCluster(folder: string, env: Environment): Promise<void> {
  const path = join(findBinaries(binaryFolders(env), env), 'initdb');
  const draft = `${folder}.new`;
  fs.mkdirSync(draft, { recursive: true, mode: 0o700 });
  // An initdb may have outlived the hango that started it.
  const lock = await lockFolder(draft, 60_000);
  if (lock === undefined) {
    throw new HangoError('data_folder_in_use', `An earlier initdb is stuck in ${draft}. End it and start again.`);
  }
  for (const entry of fs.readdirSync(draft)) fs.rmSync(join(draft, entry), { recursive: true });
  if (isRoot()) {
    const { uid, gid } = unprivilegedAccount();
    fs.fchownSync(lock, uid, gid);
  }
  const locale = process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8';
  const args = ['-U', ROLE, '-E', 'UTF8', `--locale=${locale}`, '--data-checksums', '--no-instructions'];
  await runProgram({ path, args: [...args, '--auth-local=trust', '--auth-host=reject'], folder: draft, lock });
  fs.renameSync(draft, folder);
  await syncFolder(dirname(folder));
}

/** The major version of PostgreSQL that made the cluster. */
export function clusterMajor(folder: string): number {
  const file = join(folder, 'PG_VERSION');
  const major = fs.existsSync(file) ? Number.parseInt(fs.readFileSync(file, 'utf8'), 10) : 0;
  if (major > 0) return major;
  throw new HangoError(
    'data_folder_unusable',
    `${folder} holds no PostgreSQL cluster that this account can read. Run hango as its owner, or move it away to start afresh.`,
  );
}

/**
 * The cluster's URL, which needs no lock. The socket is inside `folder`, which only its owner may enter. When that
 * path is too long for a socket, or has a comma, the URL goes through a private link until `release`.
 */
export function clusterAddress(folder: string): { url: string; release(): void } {
  const urlOf = (host: string): string =>
    `postgres://${ROLE}@localhost:5432/postgres?host=${encodeURIComponent(host)}&sslmode=disable`;
  if (suitsSocket(folder)) return { url: urlOf(folder), release: () => {} };
  const temporary = suitsSocket(join(tmpdir(), 'hango-XXXXXX', 'postgres')) ? tmpdir() : '/tmp';
  const links = fs.mkdtempSync(join(temporary, 'hango-'));
  fs.symlinkSync(folder, join(links, 'postgres'));
  return { url: urlOf(join(links, 'postgres')), release: () => fs.rmSync(links, { recursive: true, force: true }) };
}

function suitsSocket(folder: string): boolean {
  return Buffer.byteLength(join(folder, SOCKET_FILE)) <= LONGEST_SOCKET_PATH && !folder.includes(',');
}
