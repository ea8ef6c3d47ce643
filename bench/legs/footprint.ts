import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave } from '../sample.ts';

/** Recorded once, not measured by this benchmark: see docs/performance.md. */
const OPENCLAW = { name: 'OpenClaw (recorded)', readyMs: 9600, idleMb: 1030 };
const IDLE_MS = 2000;

export async function restart(rig: Rig): Promise<Figure[]> {
  const { hango } = await interleave({ hango: () => rig.restart() }, { warmUp: 0, rounds: 5, pauseMs: 0 });
  const baseline = { name: OPENCLAW.name, value: OPENCLAW.readyMs };
  return [{ measure: 'Restart to ready', unit: ' ms', hango, baseline, target: { atMost: 1 / 10 } }];
}

/** After a restart, so that the figure does not depend on which legs came before. */
export async function idleMemory(rig: Rig): Promise<Figure[]> {
  await rig.restart();
  await rig.loop()();
  await sleep(IDLE_MS);
  const hango = treeMegabytes(rig.serverPid());
  const baseline = { name: OPENCLAW.name, value: OPENCLAW.idleMb };
  return [{ measure: 'Idle memory, with PostgreSQL', unit: ' MB', hango, baseline, target: { atMost: 1 / 6 } }];
}

/** The resident memory of `root` and all its descendants. A page that several share counts for each. */
function treeMegabytes(root: number): number {
  const listing = execFileSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'rss='], { encoding: 'utf8' });
  const rows = listing.split('\n').map((line) => line.trim().split(/\s+/).map(Number));
  const tree = rows.filter(([pid]) => pid === root);
  for (const [pid] of tree) tree.push(...rows.filter(([, parent]) => parent === pid));
  return tree.reduce((sum, [, , kilobytes]) => sum + kilobytes, 0) / 1024;
}
