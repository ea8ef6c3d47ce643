import { Command, InvalidArgumentError, Option } from 'commander';
import { runScript } from '../test/support/run-script.ts';
import { startScriptedModel } from '../test/support/scripted-model.ts';
import { BREAKAGES, type Breakage, copyBuild } from './build.ts';
import { check, peaksOf } from './checks.ts';
import { Caller } from './clients.ts';
import { gatherEvidence, strayClis } from './evidence.ts';
import { inflict, planFaults } from './faults.ts';
import { planConversations } from './jobs.ts';
import { chaosScript } from './model.ts';
import { seeded } from './random.ts';
import { type Rig, startRig } from './rig.ts';
import { Tally } from './tally.ts';

/** How long the runs get to end after the last fault. */
const SETTLE_MS = 90_000;
const PROGRESS_MS = 20_000;
const EXAMPLES = 5;

const options = new Command('npm run chaos --')
  .option('--seed <number>', 'chooses the jobs and the faults', positive, 1)
  .option('--runs <number>', 'how many runs to play', positive, 2000)
  .option('--faults <number>', 'how many faults to inflict', positive, 120)
  .addOption(new Option('--break <safeguard>', 'cut it out of a copy of the build').choices(Object.keys(BREAKAGES)))
  .parse()
  .opts<{ seed: number; runs: number; faults: number; break?: Breakage }>();

await runScript(async () => {
  const { seed } = options;
  const conversations = planConversations(seed, options.runs);
  const faults = planFaults(seeded(seed, 'faults'), options.faults);
  const [modelTally, clientTally] = [new Tally(), new Tally()];
  console.log(
    `Seed ${seed}: ${options.runs} runs in ${conversations.length} sessions, through ${faults.length} faults.`,
  );

  const model = await startScriptedModel(undefined, { keepRequests: false });
  const rig = await startRig(copyBuild(options.break), model.url);
  const attemptOf = async (runId: string): Promise<number> =>
    (await rig.rows<{ attempt: number }>('select attempt from runs where id = $1', [runId]))[0].attempt;
  model.script(chaosScript({ seed, jobs: conversations.flatMap(({ jobs }) => jobs), tally: modelTally, attemptOf }));

  let round = 0;
  const progress = setInterval(() => {
    const ended = conversations
      .flatMap(({ jobs }) => jobs)
      .filter(({ events }) => events.at(-1)?.type === 'run-finished');
    console.log(`So far ${round} faults, and ${ended.length} runs have ended.`);
  }, PROGRESS_MS);
  const overdue = new AbortController();
  const talking: Promise<void>[] = [];
  await inflict(rig, faults, seeded(seed, 'victims'), () => {
    for (const conversation of conversations.slice(
      talking.length,
      Math.ceil((++round * conversations.length) / faults.length),
    )) {
      const random = seeded(seed, `client ${talking.length}`);
      talking.push(new Caller(rig, conversation, random, clientTally, overdue.signal).converse());
    }
  });
  setTimeout(() => overdue.abort(), SETTLE_MS);
  await Promise.all(talking);
  clearInterval(progress);

  const orphans = await stopNodes(rig);
  const evidence = await gatherEvidence(rig);
  const runs = [...evidence.runs.values()];
  const figures = {
    faults: Tally.of(faults),
    model: modelTally,
    clients: clientTally,
    runs: Tally.of(runs.map(({ lane, status, error }) => `${lane} ${error ?? status}`)),
    interrupted: Tally.of(runs.filter(({ attempt }) => attempt > 1).map(({ lane }) => lane)),
    'most at once': peaksOf(evidence),
    effects: evidence.effects.size,
    'CLI launches': rig.claude.launches().length,
    seconds: Math.round(process.uptime()),
  };
  for (const [name, figure] of Object.entries(figures)) console.log(`${name.padEnd(15)}${figure.toString()}`);
  judge({
    ...check(conversations, evidence),
    'no orphans': orphans.map((pid) => `claude process ${pid} outlived its node`),
    'sound nodes': rig.nodes.flatMap((node) => [...node.mishaps, ...new Set(node.errors)]),
    'valid prompts': model.refusals,
  });
});

/** Gives the CLI processes that had no node before the drain, or were still there after it. */
async function stopNodes(rig: Rig): Promise<number[]> {
  const before = strayClis(rig, rig.nodes[0].pid);
  await Promise.all(rig.nodes.map((node) => node.drain()));
  const after = strayClis(rig);
  for (const pid of after) process.kill(pid, 'SIGKILL');
  return [...new Set([...before, ...after])];
}

function judge(violations: Record<string, string[]>): void {
  console.log();
  for (const [promise, found] of Object.entries(violations)) {
    console.log(`${promise.padEnd(15)}${found.length === 0 ? 'ok' : `VIOLATED ${found.length}`}`);
    for (const example of found.slice(0, EXAMPLES)) console.log(`  ${example}`);
  }
  const total = Object.values(violations).flat().length;
  if (total > 0) throw new Error(`The checker found ${total} violations.`);
}

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1.');
  return Number(text);
}
