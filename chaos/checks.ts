import { shownText } from '../test/support/client.ts';
import type { Evidence, StoredRun } from './evidence.ts';
import { answerOf, type Conversation, type Job, OUTCOME_LOST } from './jobs.ts';
import { CAPS } from './rig.ts';
import { Tally } from './tally.ts';

const ENDS = ['succeeded', 'failed', 'cancelled'];

/** A run fails when its node dies under it four times, which bad luck does to only a few. */
const GIVEN_UP = { error: 'too_many_crashes', share: 0.01 };

type Violations = Generator<string>;

/** The violations of each promise. */
export function check(conversations: Conversation[], evidence: Evidence): Record<string, string[]> {
  const jobs = conversations.flatMap((conversation) => conversation.jobs);
  const ofEachRun = (rule: (job: Job, run: StoredRun, evidence: Evidence) => Violations): string[] =>
    jobs.flatMap((job) => {
      const run = evidence.runs.get(job.runId ?? '');
      return run ? [...rule(job, run, evidence)].map((problem) => `job ${job.number} (${run.lane}): ${problem}`) : [];
    });
  return {
    'one end': [...oneRunEach(jobs, evidence), ...ofEachRun(oneEnd), ...fewGivenUp(evidence)],
    'one effect': ofEachRun(oneEffect),
    'session order': conversations.flatMap((conversation) => [...inOrder(conversation, evidence)]),
    'lane caps': [...peaksOf(evidence)].flatMap(([lane, peak]) =>
      peak > CAPS[lane] ? `${lane} ran ${peak} at once` : [],
    ),
    'whole streams': ofEachRun(wholeStream),
  };
}

/** The most runs that each lane had running at once. */
export function peaksOf({ transitions }: Evidence): Tally {
  const running = new Map<string, string>();
  const peaks = new Tally();
  for (const { run_id, lane, status } of transitions) {
    if (status === 'running') running.set(run_id, lane);
    else running.delete(run_id);
    peaks.set(lane, Math.max(peaks.count(lane), Tally.of(running.values()).count(lane)));
  }
  return peaks;
}

function* oneRunEach(jobs: Job[], { runs }: Evidence): Violations {
  for (const { number, runId } of jobs)
    if (!runs.has(runId ?? '')) yield `job ${number} was ${runId ? 'accepted and lost' : 'never accepted'}`;
  const known = new Set(jobs.map(({ runId }) => runId));
  for (const id of runs.keys()) if (!known.has(id)) yield `run ${id} is known to no client`;
}

function* fewGivenUp({ runs }: Evidence): Violations {
  const count = [...runs.values()].filter(({ error }) => error === GIVEN_UP.error).length;
  if (count > runs.size * GIVEN_UP.share) yield `${count} runs failed with ${GIVEN_UP.error}`;
}

function* oneEnd(job: Job, run: StoredRun, { transitions, messages }: Evidence): Violations {
  const ends = transitions.filter(({ run_id, status }) => run_id === run.id && ENDS.includes(status)).length;
  if (ends !== 1) yield `ended ${ends} times`;
  if (run.error === GIVEN_UP.error) return;
  if (run.status !== 'succeeded') return yield `is ${run.status} (${run.error})`;
  const own = [...messages.values()].filter(({ run_id }) => run_id === run.id);
  const inputs = own.filter(({ role }) => role === 'user').length;
  const stored = own.filter(({ content }) => content.includes(answerOf(job))).length;
  const given = (run.output ?? '').split(answerOf(job)).length - 1;
  if (inputs !== 1 || stored !== 1 || given !== 1)
    yield `has ${inputs} inputs and ${stored} answers in its history, and the output ${JSON.stringify(run.output)}`;
}

function* oneEffect({ steps, events }: Job, run: StoredRun, { effects }: Evidence): Violations {
  const toldLost = events.some(({ type, data }) => type === 'tool-result' && data.text.includes(OUTCOME_LOST));
  for (const { name, tool } of steps) {
    const due = run.status === 'succeeded' && !(tool === 'write_file' && toldLost);
    const count = effects.count(name);
    if (count > 1 || (count === 0 && due)) yield `${tool} ${name} took effect ${count} times`;
  }
}

function* inOrder({ jobs }: Conversation, { runs, transitions, messages, heads }: Evidence): Violations {
  const places = new Map(jobs.map(({ runId }, place) => [runId, place]));
  const sorted = (rows: { run_id: string }[]): boolean =>
    rows
      .map(({ run_id }) => places.get(run_id) ?? Number.NaN)
      .every((place, index, all) => place >= (all[index - 1] ?? 0));
  const session = `the session of job ${jobs[0].number}`;
  if (!sorted(transitions.filter(({ run_id }) => places.has(run_id)))) yield `${session} ran out of order`;

  const history = [];
  const head = heads.get(runs.get(jobs[0].runId ?? '')?.session_id ?? '');
  for (let message = messages.get(head ?? ''); message; message = messages.get(message.parent_id ?? ''))
    history.unshift(message);
  if (!sorted(history)) yield `${session} has its history out of order`;
  const strays = [...messages.values()].filter(({ run_id }) => places.has(run_id)).length - history.length;
  if (strays !== 0) yield `${session} has ${strays} messages outside its history`;
}

function* wholeStream({ events }: Job, run: StoredRun): Violations {
  const [first, ...middle] = events;
  const last = middle.pop();
  if (first?.type !== 'run-started' || last?.type !== 'run-finished') return yield 'its stream lacks a start or an end';
  let [attempt, seq] = [0, 0];
  for (const { id } of middle) {
    const [nextAttempt, nextSeq] = id.split('-').map(Number);
    const follows = nextAttempt === attempt ? nextSeq === seq + 1 : nextAttempt > attempt && nextSeq === 1;
    if (!follows) yield `event ${id} came after ${attempt}-${seq}`;
    [attempt, seq] = [nextAttempt, nextSeq];
  }
  const seen = middle.map(({ id, type }) => `${id} ${type}`);
  const missed = run.events.filter((event) => !seen.includes(event));
  if (missed.length > 0) yield `its client missed ${missed.join(', ')}`;
  // Text may be shown and never stored, since a reset takes it back.
  const unstored = seen.filter((event) => event.includes('tool') && !run.events.includes(event));
  if (unstored.length > 0) yield `its client saw ${unstored.join(', ')}, which was never stored`;
  if (last.data.status !== run.status || last.data.output !== run.output) yield 'its client was told of another end';
  if (run.status === 'succeeded' && shownText(events) !== run.output?.replaceAll('\n\n', ''))
    yield `its client shows ${JSON.stringify(shownText(events))} for ${JSON.stringify(run.output)}`;
}
