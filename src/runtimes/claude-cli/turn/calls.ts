import type { Turn } from '../../../core/runs/runtime.ts';
import type { ToolCallBlock } from '../../../core/sessions/message.ts';
import { errorResult, type ToolResult, type ToolSpec } from '../../../core/tools/tool.ts';
import type { BridgeTools } from '../bridge.ts';
import { cliMetrics } from '../metrics.ts';
import { resultsOf, type UserEvent } from '../protocol.ts';
import type { TurnControl } from './control.ts';

const NOT_RUN = errorResult('This call did not run: it is not part of a finished message.');
const PAUSED = errorResult('The turn was paused before this call had its result.');

/**
 * The tool calls of one turn. The CLI sends a call while its message is still streaming, but a call must be recorded
 * before it runs, so each waits here for its message. What runs is the recorded call, never the request's copy.
 */
export class CallTracker implements BridgeTools {
  readonly specs: readonly ToolSpec[];
  readonly viewFiles: Turn['viewFiles'];
  /** By id; null for a call whose message was thrown away. */
  readonly #known = new Map<string, ToolCallBlock | null>();
  readonly #bridgeCalls: Promise<unknown>[] = [];
  readonly #nativeCalls: Promise<unknown>[] = [];
  /** Callbacks that wait for a message to end, a call to be recorded, or the turn to end. */
  readonly #waiting: (() => void)[] = [];
  #isPausing = false;
  #isFinished = false;
  /** Whether a message is still streaming. */
  isMessageOpen = false;

  constructor(
    private readonly turn: Pick<Turn, 'tools' | 'recorder' | 'viewFiles'>,
    private readonly control: TurnControl,
  ) {
    this.specs = turn.tools.specs;
    this.viewFiles = turn.viewFiles;
    void control.ended.then(() => this.#wake());
  }

  /** The `recorded` calls may now run, and the `dropped` ones never. */
  add(recorded: readonly ToolCallBlock[], dropped: readonly ToolCallBlock[] = []): void {
    for (const call of dropped) this.#known.set(call.id, null);
    for (const call of recorded) this.#known.set(call.id, call);
    this.#wake();
  }

  /** Notes a call of one of Claude Code's own tools, during which the CLI may be silent. */
  trackNative(outcome: Promise<unknown>, delaysPause: boolean): void {
    const over = this.control.whileBusy(Promise.allSettled([outcome]));
    if (delaysPause) this.#nativeCalls.push(over);
  }

  /** Ends the turn as suspended. No call starts any more, but commands under way finish: the interrupt would kill them. */
  async pause(): Promise<void> {
    this.#isPausing = true;
    await Promise.race([Promise.all(this.#nativeCalls), this.control.ended]);
    this.control.end({ status: 'suspended' });
  }

  call(name: string, callId: string | undefined): Promise<ToolResult> {
    // Once the turn has ended, the reply waits for the CLI to stop. If it came first, the CLI would call the model again.
    return this.#answer(name, callId).finally(() => this.#until(() => !this.control.outcome || this.#isFinished));
  }

  /** Records the results that the CLI made up itself, as for an unknown tool. The recorder ignores the others. */
  recordStreamedResults(event: UserEvent): void {
    // These too can come before the end of their message.
    if (this.isMessageOpen) return void this.#waiting.push(() => this.recordStreamedResults(event));
    for (const [id, result] of resultsOf(event)) {
      const call = this.#known.get(id);
      if (call) this.turn.recorder.toolResult(call, result);
    }
  }

  /** Call when the CLI's turn is over. Settles once no call is running. */
  async finish(): Promise<void> {
    this.#isFinished = true;
    this.#wake();
    await Promise.allSettled(this.#bridgeCalls);
  }

  /** Waits until the call is recorded, or its message is thrown away, or the turn ends. */
  async whenRecorded(id: string): Promise<ToolCallBlock | null | undefined> {
    const isReady = (): boolean => !this.#isPausing && !this.isMessageOpen && this.#known.has(id);
    await this.#until(() => isReady() || this.control.outcome !== undefined);
    return this.#known.get(id);
  }

  async #answer(name: string, callId: string | undefined): Promise<ToolResult> {
    const count = (status: string): void => cliMetrics.bridgeCalls.add(1, { tool: name, status });
    const call = callId === undefined ? undefined : await this.whenRecorded(callId);
    if (call?.name !== name || this.control.outcome) {
      count('refused');
      return NOT_RUN;
    }
    const running = this.#run(call, count);
    this.#bridgeCalls.push(running);
    return this.control.whileBusy(running);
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

  async #until(condition: () => boolean): Promise<void> {
    while (!condition()) await new Promise<void>((proceed) => this.#waiting.push(proceed));
  }

  #wake(): void {
    for (const proceed of this.#waiting.splice(0)) proceed();
  }
}
