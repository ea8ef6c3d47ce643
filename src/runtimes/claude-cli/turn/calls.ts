import type { Turn } from '../../../core/runs/runtime.ts';
import type { ToolCallBlock } from '../../../core/sessions/message.ts';
import type { ToolResult, ToolSpec } from '../../../core/tools/tool.ts';
import { metrics } from '../../../platform/telemetry/metrics.ts';
import type { BridgeTools } from '../bridge.ts';
import { resultsOf, type UserEvent } from '../protocol.ts';
import type { Halt } from './control.ts';

const NOT_RUN: ToolResult = { text: 'This call did not run: it is not part of a finished message.', isError: true };
const PAUSED: ToolResult = { text: 'The turn was paused before this call had its result.', isError: true };

/**
 * The tool calls of one attempt. The CLI sends a call while its message is still streaming, and a call must be on
 * record before it runs, so each waits here for its message. What runs is the recorded call, never the request's copy.
 */
export class Calls implements BridgeTools {
  readonly specs: readonly ToolSpec[];
  /** By id; null for a call whose message was thrown away. */
  readonly #known = new Map<string, ToolCallBlock | null>();
  readonly #running = new Set<Promise<unknown>>();
  readonly #runningNatively = new Set<Promise<unknown>>();
  #endTurn: () => void = () => {};
  readonly #turnOver = new Promise<void>((resolve) => {
    this.#endTurn = resolve;
  });
  #pausing = false;
  #messageOpen = false;
  #waiting: (() => void)[] = [];

  constructor(
    private readonly turn: Pick<Turn, 'tools' | 'recorder'>,
    private readonly halt: Halt,
  ) {
    this.specs = turn.tools.specs;
  }

  messageOpened(): void {
    this.#messageOpen = true;
  }

  messageSettled(recorded: readonly ToolCallBlock[], dropped: readonly ToolCallBlock[]): void {
    this.#messageOpen = false;
    for (const call of dropped) this.#known.set(call.id, null);
    for (const call of recorded) this.#known.set(call.id, call);
    for (const proceed of this.#waiting.splice(0)) proceed();
  }

  /** For a subagent's call, which is in no message of the log. */
  recorded(call: ToolCallBlock): void {
    this.#known.set(call.id, call);
    for (const proceed of this.#waiting.splice(0)) proceed();
  }

  /** For a call of one of Claude Code's own tools, during which the CLI may be silent. */
  track(outcome: Promise<unknown>, delaysPause: boolean): void {
    const over: Promise<unknown> = this.halt
      .whileBusy(Promise.allSettled([outcome]))
      .then(() => this.#runningNatively.delete(over));
    if (delaysPause) this.#runningNatively.add(over);
  }

  /** Ends the attempt as suspended. No call starts any more, but commands under way finish: the interrupt would kill them. */
  async pause(): Promise<void> {
    this.#pausing = true;
    if (this.#runningNatively.size > 0) await Promise.race([Promise.all(this.#runningNatively), this.halt.reached]);
    this.halt.with({ status: 'suspended' });
  }

  call(name: string, callId: string | undefined): Promise<ToolResult> {
    // A reply that overtook the interrupt would cost one more model call.
    return this.#answer(name, callId).finally(() => this.halt.outcome && this.#turnOver);
  }

  async #answer(name: string, callId: string | undefined): Promise<ToolResult> {
    const count = (status: string): void => metrics.cliBridgeCalls.add(1, { tool: name, status });
    const call = callId === undefined ? undefined : await this.onRecord(callId);
    if (call?.name !== name || this.halt.outcome) {
      count('refused');
      return NOT_RUN;
    }
    const running = this.#run(call, count);
    this.#running.add(running);
    return this.halt.whileBusy(running).finally(() => this.#running.delete(running));
  }

  /** Records the results that the CLI made up itself, as for an unknown tool. The recorder ignores the others. */
  streamedResults(event: UserEvent): void {
    // These too can come before the end of their message.
    if (this.#messageOpen) return void this.#waiting.push(() => this.streamedResults(event));
    for (const [id, result] of resultsOf(event)) {
      const call = this.#known.get(id);
      if (call) this.turn.recorder.toolResult(call, result);
    }
  }

  /** Call when the CLI's turn is over. Settles once no call is running. */
  async idle(): Promise<void> {
    this.#endTurn();
    await Promise.allSettled(this.#running);
  }

  /** Waits until the call is on record, or never will be, or the attempt is over. */
  async onRecord(id: string): Promise<ToolCallBlock | null | undefined> {
    while (!this.halt.outcome && (this.#pausing || this.#messageOpen || !this.#known.has(id))) {
      await Promise.race([new Promise<void>((proceed) => this.#waiting.push(proceed)), this.halt.reached]);
    }
    return this.#known.get(id);
  }

  async #run(call: ToolCallBlock, count: (status: string) => void): Promise<ToolResult> {
    const outcome = await this.turn.tools.call(call).catch((error: unknown) => {
      count('interrupted');
      throw error;
    });
    if (outcome === 'suspended') {
      count('suspended');
      await this.pause();
      return PAUSED;
    }
    count(outcome.isError ? 'error' : 'ok');
    this.turn.recorder.toolResult(call, outcome);
    return outcome;
  }
}
