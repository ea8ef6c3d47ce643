import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelRequest, Reply, Script } from '../test/support/scripted-model.ts';
import type { MessageReply } from '../test/support/scripted-model-stream.ts';
import { answerOf, type Job, OUTCOME_LOST, type Step } from './jobs.ts';
import { seeded } from './random.ts';
import { Tally } from './tally.ts';

const MISHAP_CHANCE = 0.03;
/** Few enough that either runtime must ride them out. */
const MISHAPS_PER_JOB = 2;
const REISSUE_CHANCE = 0.6;

const MISHAPS: Record<string, (reply: MessageReply) => Reply> = {
  429: () => ({
    status: 429,
    error: { type: 'rate_limit_error', message: 'Slow down' },
    headers: { 'retry-after': '1' },
  }),
  529: () => ({ status: 529, error: { type: 'overloaded_error', message: 'Overloaded' } }),
  'cut stream': (reply) => ({ ...reply, cut: reply.calls ? 'call' : 'text' }),
};

interface Stage {
  seed: number;
  jobs: Job[];
  tally: Tally;
  attemptOf: (runId: string) => Promise<number>;
}

/** A model that works through a job's steps, going by what its prompt says is done. */
export function chaosScript({ seed, jobs, tally, attemptOf }: Stage): Script {
  const asked = new Tally();
  const mishaps = new Tally();
  const reissued = new Set<Step>();

  /** Each step only once, and only if an earlier attempt did it: any other repeat counts as deliberate, and runs. */
  async function stepToReissue(job: Job, progress: string): Promise<Step | undefined> {
    const [, name, runId, attempt] = [...progress.matchAll(/Step (\S+) done by (\S+) in attempt (\d+)/g)].at(-1) ?? [];
    const step = job.steps.find((each) => each.name === name);
    if (!step || (await attemptOf(runId)) <= Number(attempt) || reissued.has(step)) return undefined;
    reissued.add(step);
    tally.add('call reissued');
    return step;
  }

  return async (request) => {
    const { transcript } = request;
    const latest = [...transcript.matchAll(/Do job (\d+)\./g)].at(-1);
    if (!latest) throw new Error('The prompt names no job.');
    if (toolFailed(request)) return 'A tool failed.';
    const job = jobs[Number(latest[1])];
    const progress = transcript.slice(latest.index);
    asked.add(latest[1]);
    const random = seeded(seed, `model ${job.number} ${asked.count(latest[1])}`);

    const open = job.steps.find(({ name }) => !progress.includes(`Step ${name} done`));
    const next = progress.includes(OUTCOME_LOST) ? undefined : open;
    const step = (random.chance(REISSUE_CHANCE) ? await stepToReissue(job, progress) : undefined) ?? next;
    const reply: MessageReply = {
      text: (step ? `Now step ${step.name}.` : answerOf(job)).split(/(?= )/),
      calls: step && [{ name: step.tool, input: { step: step.name } }],
      hold: sleep(random.between(10, 160)),
    };
    if (!random.chance(MISHAP_CHANCE) || mishaps.count(latest[1]) === MISHAPS_PER_JOB) return reply;
    const mishap = random.pick(Object.keys(MISHAPS));
    mishaps.add(latest[1]);
    tally.add(mishap);
    return MISHAPS[mishap](reply);
  };
}

/** As for a CLI whose hango has died. The prompt that resumes it may carry that error too, but repeats the request. */
function toolFailed({ toolResults, lastUserText }: ModelRequest): boolean {
  return (
    !lastUserText.includes('Do job') && toolResults.some(({ isError, text }) => isError && !text.includes(OUTCOME_LOST))
  );
}
