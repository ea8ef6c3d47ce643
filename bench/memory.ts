import { execFile, execFileSync } from 'node:child_process';
import { promisify } from 'node:util';

/** By now V8 has given back what the start left over, and a first daily backup has come and gone. */
export const IDLE_MS = 30_000;

function processes(): number[][] {
  const listing = execFileSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'rss='], { encoding: 'utf8' });
  return listing.split('\n').map((line) => line.trim().split(/\s+/).map(Number));
}

/** The resident memory of one process. */
export function megabytes(id: number): number {
  return (processes().find(([pid]) => pid === id)?.[2] ?? Number.NaN) / 1024;
}

/** The resident memory of a server and its worker processes, without PostgreSQL. */
export async function withWorkersMegabytes(server: number): Promise<{ server: number; total: number }> {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'rss=', '-o', 'args=']);
  const sizes = { server: 0, total: 0 };
  for (const line of stdout.split('\n')) {
    const [pid, parent, kilobytes] = line.trim().split(/\s+/).map(Number);
    if (pid === server) sizes.server = kilobytes / 1024;
    if (pid === server || (parent === server && line.includes('.worker.js'))) sizes.total += kilobytes / 1024;
  }
  return sizes;
}

/** The resident memory of `root` and all its descendants. A page that several share counts for each. */
export function treeMegabytes(root: number): number {
  const rows = processes();
  const tree = rows.filter(([pid]) => pid === root);
  for (const [pid] of tree) tree.push(...rows.filter(([, parent]) => parent === pid));
  return tree.reduce((sum, [, , kilobytes]) => sum + kilobytes, 0) / 1024;
}
