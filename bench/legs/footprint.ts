import { setTimeout as sleep } from 'node:timers/promises';
import { IDLE_MS, treeMegabytes } from '../memory.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave } from '../sample.ts';

/** Recorded once, not measured by this benchmark: see docs/performance.md. */
const OPENCLAW = { name: 'OpenClaw (recorded)', readyMs: 9600, idleMb: 1030 };

export async function restart(rig: Rig): Promise<Figure[]> {
  const { hango } = await interleave({ hango: () => rig.restart() }, { warmUp: 0, rounds: 5, pauseMs: 0 });
  const baseline = { name: OPENCLAW.name, value: OPENCLAW.readyMs };
  return [{ measure: 'Restart to ready', unit: ' ms', hango, baseline, target: { atMost: 1 / 10 } }];
}

/** After a restart, so that the figure does not depend on which legs came before. */
export async function idleMemory(rig: Rig): Promise<Figure[]> {
  await rig.restart({ HANGO_CLAUDE_CLI_IDLE: '0' });
  await rig.loop()();
  await sleep(IDLE_MS);
  const hango = treeMegabytes(rig.serverPid());
  const baseline = { name: OPENCLAW.name, value: OPENCLAW.idleMb };
  return [{ measure: 'Idle memory, with PostgreSQL', unit: ' MB', hango, baseline, target: { atMost: 1 / 6 } }];
}
