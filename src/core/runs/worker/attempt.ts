import { mayUseProvider } from '../../agents/agent.ts';
import type { Failure } from '../../../platform/errors.ts';
import { type Db, throughOutage } from '../../../platform/db/database.ts';
import { wordsIn } from '../../words/index.ts';
import { recall } from '../../../features/memory/recall.ts';
import { readAttachment } from '../../files/attachments.ts';
import type { Histories } from '../../sessions/history.ts';
import { type Message, textOf, unansweredCalls } from '../../sessions/message.ts';
import type { Log } from '../../../platform/telemetry/log.ts';
import { budgetRefusal, readBudget } from '../../usage/budget.ts';
import type { Prices } from '../../usage/prices.ts';
import { answerCalls, type Outcome, type Runtime, type Turn, type Recorder } from '../runtime.ts';
import { AttemptTrace } from './attempt-trace.ts';
import type { Claim } from '../queue/claim.ts';
import { closingResults } from '../../tools/resume.ts';
import type { Ending } from './commit.ts';
import { compact } from './compaction.ts';
import { Journal } from './journal.ts';
import { RunLostError } from '../queue/leases.ts';
import { RunRecorder } from './recorder.ts';
import { type Lane, laneOf, type Run } from '../run.ts';
import type { Services } from '../services.ts';
import type { Toolbox, ToolContext } from '../../tools/tool.ts';

/** Makes the toolbox of one attempt. */
export type OpenToolbox = (
  attempt: Omit<ToolContext, 'ask' | 'bill' | 'callKey' | 'history' | 'influenced'> & { recorder: RunRecorder },
) => Promise<Toolbox>;

/** What plays runs on a node. The composition root supplies it. */
export interface Workshop {
  /** A lane has none when this node has it switched off; its runs are then forbidden before they need one. */
  runtimes: Partial<Record<Lane, Runtime>>;
  openToolbox: OpenToolbox;
  histories: Histories;
  prices: Prices;
}

type Interruption = 'cancel' | 'deadline' | 'drain';

const FORBIDDEN: Failure = {
  code: 'runtime_forbidden',
  message:
    'This run may not use the subscription: it is off, or the run is not its owner’s. Use an agent with provider anthropic.',
};
const AGENT_GONE: Failure = {
  code: 'agent_unavailable',
  message: 'The agent was deleted or made private. Start a new session with another one.',
};
const INTERNAL: Failure = {
  code: 'internal_error',
  message: 'hango hit a fault of its own. Try again; the log has the details under this run’s id.',
};

/** Plays a claimed run on its runtime, until it ends, waits or is taken away. */
export class Attempt {
  readonly #turn = new AbortController();
  readonly #abandon = new AbortController();
  readonly #calls = new Set<Promise<unknown>>();
  readonly #log: Log;
  #interruption: Interruption | undefined;

  constructor(
    readonly claim: Claim,
    private readonly services: Services,
    private readonly workshop: Workshop,
    private readonly batchMs: () => number,
  ) {
    this.#log = services.log.child({ run_id: claim.id, trace_id: claim.traceId });
  }

  interrupt(reason: Interruption): void {
    this.#interruption ??= reason;
    this.#turn.abort();
  }

  /** Stops without another write. The run is someone else's, or will be when its lease ends. */
  abandon(): void {
    this.#abandon.abort();
    this.#turn.abort();
  }

  /** Resolves to the run as it was left, or to null if it was lost. Never rejects. */
  async play(): Promise<Run | null> {
    const { claim, services, workshop } = this;
    const trace = new AttemptTrace(claim, services.contentLevel(claim.actor));
    const deadline = setTimeout(
      () => this.interrupt('deadline'),
      Math.max(0, services.config.runs.deadlineMs - claim.elapsedMs),
    );
    let left: Run | null = null;
    let journal: Journal | undefined;
    let history: Message[] = [];
    try {
      history = await throughOutage(this.#abandon.signal, () => workshop.histories.take(claim.headId));
      await throughOutage(this.#abandon.signal, () => recallFor(services.db, claim, history));
      const leftOpen = await throughOutage(this.#abandon.signal, () => closingResults(services.db, claim, history));
      journal = new Journal(services, claim, {
        progress: (ending) => recorder.progress(ending),
        batchMs: this.batchMs,
        lost: (error) => this.#lose(error),
        abandoned: this.#abandon.signal,
      });
      const recorder: RunRecorder = new RunRecorder(claim, history, journal, workshop.prices, trace);
      recorder.begin(leftOpen);
      const ending = await this.#reachEnding(recorder);
      // A chat shows no events, so it is told in words.
      if (recorder.hasCutHistory && claim.chatId) ending.notice ??= wordsIn(claim.actor.language).answers.historyCut;
      if ('stopReason' in ending) recorder.settle(ending);
      left = await journal.end(this.#abandon.signal.aborted ? null : ending);
      if (left) workshop.histories.keep(history);
      if (left && ending.status === 'queued') services.bus.publish('queue', ending.lane);
    } catch (error) {
      this.#lose(error);
      await journal?.end(null);
    }
    clearTimeout(deadline);
    trace.end(left, history);
    this.#log[left?.error ? 'warn' : 'info'](
      { status: left?.status ?? 'lost', attempt: claim.attempt, error: left?.error?.code },
      'run',
    );
    return left;
  }

  async #reachEnding(recorder: RunRecorder): Promise<Ending> {
    const { claim } = this;
    if (claim.cancelRequested) return { status: 'cancelled', stopReason: 'cancelled' };
    const ownerId = claim.origin === 'parent' ? null : this.services.config.claudeCli.ownerId;
    if (!mayUseProvider(ownerId, claim.actor, claim.agent)) return failed(FORBIDDEN);
    if (!claim.agentVisible) return failed(AGENT_GONE);
    // The agent's provider may have changed while the run was queued.
    const lane = laneOf(claim.agent.provider);
    if (lane !== claim.lane) return { status: 'queued', lane };

    const outcome = await this.#playTurn(recorder).catch((err: unknown): Outcome => {
      if (err instanceof RunLostError) this.abandon();
      if (this.#turn.signal.aborted) return { status: 'interrupted' };
      this.#log.error({ err }, 'the runtime threw');
      return { status: 'failed', error: INTERNAL };
    });
    if (this.#calls.size > 0) {
      this.#turn.abort();
      await Promise.allSettled(this.#calls);
    }
    if (outcome.status === 'succeeded') return outcome;
    if (outcome.status === 'failed') return fallBack(claim, recorder, outcome.error) ?? failed(outcome.error);
    if (outcome.status === 'suspended') return recorder.suspend(this.services.config.runs.questionMs);
    if (this.#interruption === 'cancel') return { status: 'cancelled', stopReason: 'cancelled' };
    if (recorder.answered) return { status: 'succeeded', stopReason: 'end_turn' };
    if (this.#interruption !== 'deadline') return { status: 'queued', lane };
    const message =
      'The run took longer than HANGO_RUN_DEADLINE allows. Ask for less at a time, or raise that setting.';
    return failed({ code: 'deadline_exceeded', message }, 'deadline');
  }

  async #playTurn(recorder: RunRecorder): Promise<Outcome> {
    const { claim } = this;
    const runtime = this.workshop.runtimes[claim.lane];
    if (!runtime) return { status: 'failed', error: FORBIDDEN };
    const turn = await this.#turnWith(recorder);
    // Calls that an earlier attempt left open get their stored result, or run now.
    if ((await answerCalls(turn, unansweredCalls(turn.history))) === 'suspended') return { status: 'suspended' };
    if (turn.signal.aborted) return { status: 'interrupted' };
    if (turn.iterationsLeft <= 0) return { status: 'succeeded', stopReason: 'max_iterations' };
    return claim.kind === 'compaction' ? compact(turn, runtime) : runtime(turn);
  }

  async #turnWith(recorder: RunRecorder): Promise<Turn> {
    const { claim } = this;
    const { db, config } = this.services;
    const { actor } = claim;
    const { signal } = this.#turn;
    const log = this.#log;
    let modelCalls = 0;
    // An approved native call has to be made again, which must not fail for lack of an iteration.
    const reissues = claim.paused && Boolean(claim.agent.cli?.nativeTools.length);
    return {
      runId: claim.id,
      sessionId: claim.sessionId,
      resumed: claim.attempt > 1 && (claim.paused ? 'paused' : 'interrupted'),
      // A throwaway session has no later turn to save on, and a fallback's belongs to the subscription.
      mayCompact: !claim.throwaway && !claim.onFallback,
      agent: claim.agent,
      history: recorder.history,
      cliState: claim.cliState,
      tools: this.#tracked(
        await this.workshop.openToolbox({ ...this.services, log, actor, run: claim, signal, recorder }),
      ),
      iterationsLeft: Math.max(config.runs.maxIterations - claim.iterations, reissues ? 2 : 0),
      signal,
      recorder,
      log,
      checkBudget: async () => {
        // The claim brought the budget along, which saves the first call a round trip.
        if (modelCalls++ === 0) return budgetRefusal(claim.budget);
        await recorder.commit();
        return budgetRefusal(await throughOutage(signal, () => readBudget(db, actor, config.monthlyBudgetUsd)));
      },
      readAttachment: (id) => throughOutage(signal, () => readAttachment(db, actor, id)),
    };
  }

  /** Notes the calls in flight, so that none outlives the attempt. */
  #tracked(tools: Toolbox): Toolbox {
    return {
      specs: tools.specs,
      call: (call, native) => {
        const outcome = tools.call(call, native).finally(() => this.#calls.delete(outcome));
        this.#calls.add(outcome);
        return outcome;
      },
    };
  }

  #lose(err: unknown): void {
    if (!(err instanceof RunLostError || this.#abandon.signal.aborted))
      this.#log.error({ err }, 'could not store the run');
    this.abandon();
  }
}

/** Adds to the run's input what memory has on it. */
async function recallFor(
  db: Db,
  { hasMemories, sandboxId, actor, inputs }: Claim,
  history: readonly Message[],
): Promise<void> {
  if (!hasMemories || sandboxId || !inputs[0]) return;
  const text = inputs.map(({ content }) => textOf(content)).join('\n');
  inputs[0].content.unshift(...(await recall(db, actor, text, history)));
}

function failed(error: Failure, stopReason: string = 'error'): Ending {
  return { status: 'failed', stopReason, error };
}


/** Moves a run that has met the subscription's limit to its agent's fallback, if the owner named one, and tells them. */
export function fallBack({ agent, actor }: Claim, recorder: Recorder, error: Failure): Ending | undefined {
  const fallback = agent.cli?.fallback;
  if (!fallback || error.code !== 'cli_usage_limit') return undefined;
  const notice = wordsIn(actor.language).answers.onFallback(fallback.model);
  recorder.notice('fallback', notice);
  return { status: 'queued', lane: 'main', onFallback: true, notice };
}
