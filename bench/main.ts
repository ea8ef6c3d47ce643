import { availableParallelism, cpus, loadavg } from 'node:os';
import { resolve } from 'node:path';
import { runScript } from '../test/support/run-script.ts';
import { bystander } from './files/bystander.ts';
import { fileSpeed, manyPdfs } from './files/speed.ts';
import { approvals } from './growth/approvals.ts';
import { largeDatabase } from './growth/database.ts';
import { largeReply, largeToolResult, longSessions } from './growth/inputs.ts';
import { commits, deepQueue, manyRuns, slowStreams } from './growth/load.ts';
import { sessionOperations } from './growth/operations.ts';
import { firstTokenOnLoop, firstTokenOnSubscription } from './legs/first-token.ts';
import { idleMemory, restart } from './legs/footprint.ts';
import { besideOpenClaw } from './legs/openclaw.ts';
import { recovery } from './legs/recovery.ts';
import { telegramText } from './legs/telegram.ts';
import { throughput } from './legs/throughput.ts';
import { tracing } from './legs/tracing.ts';
import { openClawRefusal } from './openclaw-gateway.ts';
import { type Figure, figureRow, HEADER } from './report.ts';
import { type Rig, startRig } from './rig.ts';

const LEGS: Record<string, (rig: Rig) => Promise<Figure[]>> = {
  'first-token-loop': firstTokenOnLoop,
  'first-token-subscription': firstTokenOnSubscription,
  throughput,
  tracing,
  telegram: telegramText,
  restart,
  recovery,
  memory: idleMemory,
};

/** These take minutes, and run only when they are named. */
const LONG_LEGS: typeof LEGS = {
  'files-speed': fileSpeed,
  'files-pdfs': manyPdfs,
  'files-bystander': bystander,
  'growth-sessions': longSessions,
  'growth-operations': sessionOperations,
  'growth-approvals': approvals,
  'growth-reply': largeReply,
  'growth-tool': largeToolResult,
  'growth-commits': commits,
  'growth-streams': slowStreams,
  'growth-queue': deepQueue,
  'growth-runs': manyRuns,
  'growth-database': largeDatabase,
};

const legs = { ...LEGS, ...LONG_LEGS };
const names = Object.keys(legs);
const asked = process.argv.slice(2);
const openClaw = asked.find((argument) => /^openclaw(=|$)/.test(argument));
const openClawFolder = openClaw?.slice('openclaw='.length) ?? '';
const refusal = openClaw && openClawRefusal(openClawFolder);
if (refusal) {
  console.error(refusal);
  process.exit(2);
}
const unknown = asked.find((start) => start !== openClaw && !names.some((name) => name.startsWith(start)));
if (unknown) {
  console.error(`There is no leg "${unknown}". Give a name, or the start of one: ${names.join(', ')}.`);
  process.exit(2);
}
const chosen = names.filter((name) =>
  asked.length === 0 ? name in LEGS : asked.some((start) => name.startsWith(start)),
);

await runScript(async () => {
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform}`;
  console.log(`${machine}, Node ${process.versions.node}, load ${loadavg()[0].toFixed(1)} at the start.`);
  console.log('The model is scripted. Times and rates are medians.\n');
  const rig = await startRig();
  console.log(HEADER);
  for (const name of chosen) for (const figure of await legs[name](rig)) console.log(figureRow(figure));
  if (openClaw) for await (const figure of besideOpenClaw(rig, resolve(openClawFolder))) console.log(figureRow(figure));
});
