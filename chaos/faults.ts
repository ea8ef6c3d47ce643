import { setTimeout as sleep } from 'node:timers/promises';
import type { Node } from './node.ts';
import type { Random } from './random.ts';
import type { Rig } from './rig.ts';

/** Resolves when its victim is back. */
type Fault = (rig: Rig, node: Node, random: Random) => Promise<unknown>;

const FAULTS = {
  kill: (_, node) => node.kill().then(() => node.start()),
  drain: (_, node) => node.drain().then(() => node.start()),
  'short freeze': (_, node, random) => node.freeze(random.between(200, 2500)),
  'freeze past the lease': (_, node, random) => node.freeze(random.between(4200, 5500)),
  'database restart': (rig) => rig.restartDatabase('SIGINT'),
  'database crash': (rig) => rig.restartDatabase('SIGQUIT'),
  'dropped connections': (rig) =>
    rig.rows(`select pg_terminate_backend(pid) from pg_stat_activity
      where backend_type = 'client backend' and application_name not in ('chaos', 'hango-watch') and random() < 0.7`),
} satisfies Record<string, Fault>;

type FaultName = keyof typeof FAULTS;

const KINDS = Object.keys(FAULTS) as FaultName[];
const DECK: FaultName[] = [...KINDS, 'kill', 'freeze past the lease', 'kill', 'short freeze', 'kill'];

/** Seven or more include every kind. */
export function planFaults(random: Random, count: number): FaultName[] {
  return random.shuffle(Array.from({ length: count }, (_, index) => DECK[index % DECK.length]));
}

/** Faults overlap, but one node is always left alone. `beforeEach` puts work in the way of the next. */
export async function inflict(rig: Rig, faults: FaultName[], random: Random, beforeEach: () => void): Promise<void> {
  const ailing = new Map<Node, Promise<unknown>>();
  for (const name of faults) {
    while (ailing.size >= rig.nodes.length - 1) await Promise.race(ailing.values());
    beforeEach();
    await sleep(random.between(200, 700));
    const node = random.pick(rig.nodes.filter((each) => !ailing.has(each)));
    const healed = FAULTS[name](rig, node, random);
    if (name.startsWith('database') || name === 'dropped connections') await healed;
    else
      ailing.set(
        node,
        healed.then(
          () => ailing.delete(node),
          (error: unknown) => {
            node.mishaps.push(`a node did not start: ${String(error)}`);
            ailing.delete(node);
          },
        ),
      );
  }
  await Promise.all(ailing.values());
}
