import { type Db, throughOutage } from '../../../platform/db/database.ts';
import type { Failure } from '../../../platform/errors.ts';
import type { Log } from '../../../platform/telemetry/log.ts';
import { mayUseProvider } from '../../agents/agent.ts';
import { FILE_READ, viewFiles } from '../../files/view.ts';
import type { Histories } from '../../sessions/history.ts';
import { type Block, type Message, openCalls, textOf } from '../../sessions/message.ts';
import type { ClosedCall, Toolbox, ToolOutcome } from '../../tools/tool.ts';
import { budgetRefusal, readBudget } from '../../usage/budget.ts';
import type { Prices } from '../../usage/prices.ts';
import { wordsIn } from '../../words/index.ts';
import type { Claim } from '../queue/claim.ts';
import { failedWith } from '../queue/end.ts';
import { RunLostError } from '../queue/fence.ts';
import { type Lane, laneOf, type Run } from '../run.ts';
import type { LaneSetup, Outcome, Turn } from '../runtime.ts';
import type { Services } from '../services.ts';
import { AttemptTrace } from './attempt-trace.ts';
import type { Ending } from './commit.ts';
import { compact } from './compaction.ts';
import { Journal } from './journal.ts';
import { RunRecorder } from './recorder.ts';
import { runCalls } from './tool-calls.ts';

/** What the tools module needs to serve one attempt. */
export interface AttemptScope {
  services: Services;
  claim: Claim;
  recorder: RunRecorder;
  signal: AbortSignal;
  lane: LaneSetup;
}

/** What a node needs to execute runs, from the parts above this one. */
export interface WorkerDependencies {
  /** The lanes that this node serves. */
  lanes: Partial<Record<Lane, LaneSetup>>;
  tools: {
    open(scope: AttemptScope): Promise<Toolbox>;
    /** Results for the calls that the run before this one left unanswered at the end of `history`. */
    closeLeftOpen(db: Db, claim: Claim, history: readonly Message[]): Promise<ClosedCall[]>;
  };
  histories: Histories;
  prices: Prices;
}

type Interruption = 'cancel' | 'deadline' | 'drain';

const CANCELLED: Ending = { status: 'cancelled', stopReason: 'cancelled' };
const FORBIDDEN: Failure = {
  code: 'runtime_forbidden',
  message:
    'This run may not use the subscription: it is off, or the run is not its owner’s. Use an agent with provider anthropic.',
};
const AGENT_GONE: Failure = {
  code: 'agent_unavailable',
  message: 'The agent was deleted or made private. Start a new session with another one.',
};
const TOO_LATE: Failure = {
  code: 'deadline_exceeded',
  message: 'The run took longer than HANGO_RUN_DEADLINE allows. Ask for less at a time, or raise that setting.',
};
const INTERNAL: Failure = {
  code: 'internal_error',
  message: 'hango hit a fault of its own. Try again; the log has the details under this run’s id.',
};

/** One try at executing a claimed run. It lasts until the run ends, waits, goes back to the queue or is taken over. */
export class Attempt {
  /** Stops the runtime and its tools. What they have done is still stored. */
  readonly #stopTurn = new AbortController();
  /** Stops the storing too. */
  readonly #abandon = new AbortController();
  readonly #calls = new Set<Promise<unknown>>();
  readonly #log: Log;
  #interruption: Interruption | undefined;

  constructor(
    readonly claim: Claim,
    private readonly services: Services,
    private readonly dependencies: WorkerDependencies,
    private readonly batchMs: () => number,
  ) {
    this.#log = services.log.child({ run_id: claim.id, trace_id: claim.traceId });
  }

  interrupt(reason: Interruption): void {
    this.#interruption ??= reason;
    this.#stopTurn.abort();
  }

  /** Stops without another write. Another attempt has the run, or will have it when the lease expires. */
  abandon(): void {
    this.#abandon.abort();
    this.#stopTurn.abort();
  }

  /** Resolves to the run as the attempt left it, or to null if the attempt lost it. Never rejects. */
  async execute(): Promise<Run | null> {
    const { claim, services } = this;
    const { histories, tools, prices } = this.dependencies;
    const abandoned = this.#abandon.signal;
    const trace = new AttemptTrace(claim, services.contentLevel(claim.actor));
    const deadline = setTimeout(
      () => this.interrupt('deadline'),
      Math.max(0, services.config.runs.deadlineMs - claim.elapsedMs),
    );
    let stored: Run | null = null;
    let journal: Journal | undefined;
    let history: Message[] = [];
    try {
      history = await throughOutage(abandoned, () => histories.take(claim.headId));
      const added = await throughOutage(abandoned, () => this.#blocksFromFeatures(history));
      claim.inputs[0]?.content.unshift(...added);
      const leftOpen = await throughOutage(abandoned, () => tools.closeLeftOpen(services.db, claim, history));
      journal = new Journal(services, claim, {
        progress: (ending) => recorder.progress(ending),
        batchMs: this.batchMs,
        lost: (error) => this.#lose(error),
        abandoned,
      });
      const recorder: RunRecorder = new RunRecorder(claim, history, journal, prices, trace);
      recorder.begin(leftOpen);
      const ending = this.#endingWithoutTurn() ?? (await this.#runTurn(recorder));
      // A chat shows no events, so it is told in words.
      if (recorder.hasCutHistory && claim.chatId) ending.notice ??= wordsIn(claim.actor.language).answers.historyCut;
      if ('stopReason' in ending) recorder.closeHistory(ending);
      stored = await journal.end(abandoned.aborted ? null : ending);
      if (stored) histories.keep(history);
    } catch (error) {
      this.#lose(error);
      await journal?.end(null);
    }
    clearTimeout(deadline);
    trace.end(stored, history);
    this.#log[stored?.error ? 'warn' : 'info'](
      { status: stored?.status ?? 'lost', attempt: claim.attempt, error: stored?.error?.code },
      'run',
    );
    return stored;
  }

  /** What features add to the run's input, such as recalled memories. A sandbox gets none of a person's data. */
  async #blocksFromFeatures(history: readonly Message[]): Promise<Block[]> {
    const { actor, inputs, sandboxId } = this.claim;
    if (sandboxId || inputs.length === 0) return [];
    const turn = { actor, history, text: inputs.map(({ content }) => textOf(content)).join('\n') };
    const { db, hooks } = this.services;
    return (await Promise.all(hooks.map(async (each) => each.beforeTurn?.(db, turn) ?? []))).flat();
  }

  /** Checks again what may have changed while the run was queued. */
  #endingWithoutTurn(): Ending | undefined {
    const { claim } = this;
    if (claim.cancelRequested) return { ...CANCELLED };
    // A task never runs on the subscription.
    const ownerId = claim.origin === 'parent' ? null : this.services.config.ownerId;
    if (!mayUseProvider(ownerId, claim.actor, claim.agent)) return failedWith(FORBIDDEN);
    if (!claim.agentVisible) return failedWith(AGENT_GONE);
    const lane = laneOf(claim.agent.provider);
    return lane === claim.lane ? undefined : { status: 'queued', lane };
  }

  async #runTurn(recorder: RunRecorder): Promise<Ending> {
    try {
      const outcome = await this.#callRuntime(recorder).finally(() => this.#endCalls());
      return this.#endingAfter(outcome, recorder);
    } catch (err) {
      if (err instanceof RunLostError) this.abandon();
      if (this.#interruption || this.#abandon.signal.aborted)
        return this.#endingAfter({ status: 'interrupted' }, recorder);
      this.#log.error({ err }, 'the runtime threw');
      return failedWith(INTERNAL);
    }
  }

  #endingAfter(outcome: Outcome, recorder: RunRecorder): Ending {
    switch (outcome.status) {
      case 'succeeded':
        return outcome;
      case 'failed':
        return failedWith(outcome.error);
      case 'suspended':
        return recorder.suspend(this.services.config.runs.questionMs);
      case 'fall_back': {
        const notice = wordsIn(this.claim.actor.language).answers.onFallback(outcome.model);
        recorder.notice('fallback', notice);
        return { status: 'queued', lane: 'main', onFallback: true, notice };
      }
      case 'interrupted':
        if (this.#interruption === 'cancel') return { ...CANCELLED };
        if (recorder.hasFinalAnswer) return { status: 'succeeded', stopReason: 'end_turn' };
        if (this.#interruption === 'deadline') return failedWith(TOO_LATE, 'deadline');
        return { status: 'queued', lane: this.claim.lane };
    }
  }

  async #callRuntime(recorder: RunRecorder): Promise<Outcome> {
    const lane = this.dependencies.lanes[this.claim.lane];
    if (!lane?.runtime) return { status: 'failed', error: FORBIDDEN };
    const turn = await this.#turnWith(recorder, lane);
    // Calls that an earlier attempt left open get their stored result, or run now.
    if ((await runCalls(turn, openCalls(turn.history))) === 'suspended') return { status: 'suspended' };
    if (turn.signal.aborted) return { status: 'interrupted' };
    if (turn.iterationsLeft <= 0) return { status: 'succeeded', stopReason: 'max_iterations' };
    return this.claim.kind === 'compaction' ? compact(turn, lane.runtime) : lane.runtime(turn);
  }

  async #turnWith(recorder: RunRecorder, lane: LaneSetup): Promise<Turn> {
    const { claim } = this;
    const { db, config } = this.services;
    const { actor } = claim;
    const { signal } = this.#stopTurn;
    const log = this.#log;
    const tools = await this.dependencies.tools.open({
      services: { ...this.services, log },
      claim,
      recorder,
      signal,
      lane,
    });
    const canRead = tools.specs.some(({ name }) => name === FILE_READ);
    let modelCalls = 0;
    // The model needs one iteration to make an approved native call again, and one to answer after it.
    const reissues = claim.isModelUpToDate && Boolean(claim.agent.subscription?.nativeTools.length);
    return {
      runId: claim.id,
      sessionId: claim.sessionId,
      resumed: claim.attempt > 1 && (claim.isModelUpToDate ? 'paused' : 'interrupted'),
      // A summary saves nothing in a session with no later turn, and a fallback must not shorten the subscription's history.
      mayCompact: !claim.throwaway && !claim.onFallback,
      agent: claim.agent,
      history: recorder.history,
      tools: { specs: tools.specs, call: (call, native) => this.#track(tools.call(call, native)) },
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
      viewFiles: (messages, options) =>
        throughOutage(signal, () => viewFiles({ db, actor, signal, canRead, ...options }, messages)),
    };
  }

  #track(call: Promise<ToolOutcome>): Promise<ToolOutcome> {
    const tracked = call.finally(() => this.#calls.delete(tracked));
    this.#calls.add(tracked);
    return tracked;
  }

  /** Stops the tool calls that the runtime has left running, so that none outlives the attempt. */
  async #endCalls(): Promise<void> {
    if (this.#calls.size === 0) return;
    this.#stopTurn.abort();
    await Promise.allSettled(this.#calls);
  }

  #lose(err: unknown): void {
    if (!(err instanceof RunLostError || this.#abandon.signal.aborted))
      this.#log.error({ err }, 'could not store the run');
    this.abandon();
  }
}
