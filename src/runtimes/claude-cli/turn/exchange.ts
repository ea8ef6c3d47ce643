import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { Turn } from '../../../core/runs/runtime.ts';
import { cliError, type ErrorDetails, initError, outcomeOfResult, retryError } from '../failures.ts';
import type { Gate } from '../native/gate.ts';
import type { CliListener, CliProcess } from '../process/cli-process.ts';
import {
  type AssistantEvent,
  type CliEvent,
  type HookInput,
  isPartialSummary,
  type ResultEvent,
  type RetryEvent,
} from '../protocol.ts';
import type { CallTracker } from './calls.ts';
import type { TurnControl } from './control.ts';
import { Translator } from './translator.ts';

const INTERRUPT_GRACE_MS = 500;
/** The CLI writes all blocks of an unstreamed response at once, so after this pause the response is complete. */
const LAST_BLOCK_MS = 50;

/** Sends one prompt, and handles the CLI's events up to its result. */
export class Exchange implements CliListener {
  /** What the API would have charged. The CLI says so with its result. */
  apiEquivalentUsd = 0;
  readonly #translator: Translator;
  readonly #errorDetails: ErrorDetails = {};
  #isOver = false;
  #timer: NodeJS.Timeout | undefined;
  #resolve: (matchesLog: boolean) => void = () => {};

  constructor(
    private readonly turn: Pick<Turn, 'recorder' | 'iterationsLeft'>,
    private readonly cli: CliProcess,
    private readonly calls: CallTracker,
    private readonly control: TurnControl,
    /** For an agent with native tools. */
    private readonly gate?: Gate,
  ) {
    this.#translator = new Translator(turn.recorder, {
      opening: () => {
        // The CLI enforces the limit through --max-turns, but does not know how much of it a resumed run has used.
        if (this.#translator.messages < turn.iterationsLeft) calls.isMessageOpen = true;
        else control.end({ status: 'succeeded', stopReason: 'max_iterations' });
        return !control.outcome;
      },
      closed: (recorded, dropped) => {
        calls.isMessageOpen = false;
        calls.add(recorded, dropped);
      },
    });
  }

  /** Settles once the turn has an outcome and the CLI has stopped. Gives whether the CLI's history then matches the log. */
  run(prompt: ContentBlockParam[]): Promise<boolean> {
    return new Promise((resolve) => {
      this.#resolve = resolve;
      this.control.onEnd = () => this.#interrupt();
      this.cli.listener = this;
      if (this.cli.exit) this.exit();
      else this.cli.prompt(prompt);
    });
  }

  event(event: CliEvent): void {
    if (this.#isOver) return;
    this.control.keepAlive();
    if (event.type === 'result') return this.#result(event);
    // After an interrupt the CLI reports open calls as refused, which they were not.
    if (this.control.outcome) return;
    this.gate?.event(event);
    const { recorder } = this.turn;
    switch (event.type) {
      case 'stream_event':
        return this.#translator.stream(event);
      case 'assistant':
        if (event.message.model === '<synthetic>') this.#synthetic(event);
        else if (this.#translator.blocks(event)) this.#after(LAST_BLOCK_MS, () => this.#translator.flush());
        return;
      case 'user':
        return isPartialSummary(event) ? this.#partialSummary() : this.calls.recordStreamedResults(event);
      case 'rate_limit_event':
        this.#errorDetails.limit = event.rate_limit_info.status === 'rejected' ? event.rate_limit_info : undefined;
        return;
      case 'system':
        if (event.subtype === 'init') return this.control.fail(initError(event));
        if (event.subtype === 'status') return this.#translator.status(event.status, event.written_at);
        if (event.subtype === 'api_retry') return this.#retry(event);
        if (event.subtype === 'model_refusal_fallback') {
          this.#translator.retract(event.retracted_message_uuids);
          return recorder.notice('model_fallback', `The model declined; ${event.fallback_model} answers instead.`);
        }
        return recorder.notice('model_fallback', "The agent's model is unavailable; trying another.");
    }
  }

  hook(input: HookInput): Promise<object> | undefined {
    return this.gate?.hook(input);
  }

  exit(): void {
    if (this.#isOver) return;
    this.#translator.abort();
    this.#end(false);
    this.control.fail(cliError('cli_crashed'));
  }

  /** A message of the CLI's own, which reports an error. The turn may still succeed. */
  #synthetic({ error, api_error, api_error_params }: AssistantEvent): void {
    this.#errorDetails.error = error;
    this.#errorDetails.serverMessage = api_error_params?.server_message;
    if (api_error === 'media_removed')
      this.turn.recorder.notice(
        'history_cut',
        'The model could not take some pictures or documents, and goes on without them.',
      );
  }

  /** The CLI's summary left out messages. If the model has not answered yet, the turn fails, so that hango makes a full one. */
  #partialSummary(): void {
    if (this.#translator.messages === 0) return this.control.fail(cliError('context_too_long'));
    this.turn.recorder.notice('history_cut', 'The oldest messages did not fit the summary that Claude Code made.');
  }

  #retry(event: RetryEvent): void {
    this.#translator.closeResponse();
    this.control.fail(retryError(event));
    if (this.control.outcome) return;
    this.control.keepAlive(event.retry_delay_ms);
    const seconds = Math.ceil(event.retry_delay_ms / 1000);
    this.turn.recorder.notice('retrying', `The model did not answer; trying again in ${seconds} s.`);
  }

  #result(result: ResultEvent): void {
    const models = Object.values(result.model_usage_since_last_result);
    this.apiEquivalentUsd = models.reduce((sum, { costUSD }) => sum + costUSD, 0);
    this.turn.recorder.subscriptionUsage(result.num_turns, this.apiEquivalentUsd);
    if (!this.control.outcome) this.#translator.finish();
    if (this.gate) this.#translator.recordUnstreamedUsage(result);
    // An interrupted turn ends as an error. Without one, the CLI finished first, and has an ending that the log lacks.
    if (this.control.outcome) return this.#end(result.is_error);
    this.#end(true);
    this.control.end(outcomeOfResult(result, this.#errorDetails));
  }

  #interrupt(): void {
    if (this.#isOver) return;
    this.#translator.abort();
    this.cli.interrupt();
    this.#after(INTERRUPT_GRACE_MS, () => this.#end(false));
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }

  #end(matchesLog: boolean): void {
    this.#isOver = true;
    clearTimeout(this.#timer);
    this.#resolve(matchesLog);
  }
}
