import { execFileSync } from 'node:child_process';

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

/** The resident memory of `root` and all its descendants. A page that several share counts for each. */
export function treeMegabytes(root: number): number {
  const rows = processes();
  const tree = rows.filter(([pid]) => pid === root);
  for (const [pid] of tree) tree.push(...rows.filter(([, parent]) => parent === pid));
  return tree.reduce((sum, [, , kilobytes]) => sum + kilobytes, 0) / 1024;
}
