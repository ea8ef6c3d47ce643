import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { Turn } from '../../../core/runs/runtime.ts';
import type { Failure } from '../../../platform/errors.ts';
import { type Clues, failed, failure, initFailure, outcomeOf, retryFailure } from '../failures.ts';
import type { Gate } from '../native/gate.ts';
import type { CliProcess, Listener } from '../process/cli-process.ts';
import {
  type AssistantEvent,
  type CliEvent,
  type HookInput,
  isPartialSummary,
  type ResultEvent,
  type RetryEvent,
} from '../protocol.ts';
import type { Calls } from './calls.ts';
import type { Halt } from './control.ts';
import { Translator } from './translator.ts';

const INTERRUPT_GRACE_MS = 500;
/** The blocks of an unstreamed response are written together; this long after one, no other is coming. */
const LAST_BLOCK_MS = 50;

/** One prompt and the CLI's events up to its result. */
export class Exchange implements Listener {
  /** What the API would have charged. The CLI says so with its result. */
  apiEquivalentUsd = 0;
  readonly #translator: Translator;
  readonly #clues: Clues = {};
  #over = false;
  #timer: NodeJS.Timeout | undefined;
  #resolve: (inStep: boolean) => void = () => {};

  constructor(
    private readonly turn: Pick<Turn, 'recorder' | 'iterationsLeft'>,
    private readonly cli: CliProcess,
    private readonly calls: Calls,
    private readonly halt: Halt,
    /** For an agent with native tools. */
    private readonly gate?: Gate,
  ) {
    this.#translator = new Translator(gate?.usage ?? turn.recorder, {
      opening: () => {
        // --max-turns is the limit; this covers a resumed run, which has used some of it.
        if (this.#translator.messages < turn.iterationsLeft) calls.messageOpened();
        else halt.with({ status: 'succeeded', stopReason: 'max_iterations' });
        return !halt.outcome;
      },
      settled: (recorded, dropped) => calls.messageSettled(recorded, dropped),
    });
  }

  /** Plays until the outcome is decided and the CLI has stopped. Gives whether the CLI then holds what the log does. */
  play(prompt: ContentBlockParam[]): Promise<boolean> {
    return new Promise((resolve) => {
      this.#resolve = resolve;
      this.halt.onReached = () => this.#interrupt();
      this.cli.listener = this;
      if (this.cli.exit) this.exit();
      else this.cli.prompt(prompt);
    });
  }

  event(event: CliEvent): void {
    if (this.#over) return;
    this.halt.heard();
    if (event.type === 'result') return this.#result(event);
    // After an interrupt the CLI reports open calls as refused, which they were not.
    if (this.halt.outcome) return;
    this.gate?.event(event);
    switch (event.type) {
      case 'stream_event':
        return this.#translator.stream(event);
      case 'assistant':
        if (event.message.model === '<synthetic>') this.#synthetic(event);
        else if (this.#translator.blocks(event)) this.#after(LAST_BLOCK_MS, () => this.#translator.flush());
        return;
      case 'user':
        return isPartialSummary(event) ? this.#partialSummary() : this.calls.streamedResults(event);
      case 'rate_limit_event':
        this.#clues.limit = event.rate_limit_info.status === 'rejected' ? event.rate_limit_info : undefined;
        return;
      case 'system':
        if (event.subtype === 'init') return this.#failWith(initFailure(event));
        if (event.subtype === 'status') return this.#translator.status(event);
        if (event.subtype === 'api_retry') return this.#retry(event);
        if (event.subtype === 'model_refusal_fallback') {
          this.#translator.retract(event.retracted_message_uuids);
          return this.turn.recorder.notice(
            'model_fallback',
            `The model declined; ${event.fallback_model} answers instead.`,
          );
        }
        return this.turn.recorder.notice('model_fallback', "The agent's model is unavailable; trying another.");
    }
  }

  hook(input: HookInput): Promise<object> | undefined {
    return this.gate?.hook(input);
  }

  exit(): void {
    if (this.#over) return;
    this.#translator.breakOff();
    this.#end(false);
    this.#failWith(failure('cli_crashed'));
  }

  /** A message of the CLI's own, which reports an error. The turn may still succeed. */
  #synthetic({ error, api_error, api_error_params }: AssistantEvent): void {
    this.#clues.error = error;
    this.#clues.serverMessage = api_error_params?.server_message;
    if (api_error === 'media_removed')
      this.turn.recorder.notice(
        'history_cut',
        'The model could not take some pictures or documents, and goes on without them.',
      );
  }

  /** Before the model has answered, the attempt ends as too long, and hango summarises the history without a gap. */
  #partialSummary(): void {
    if (this.#translator.messages === 0) return this.#failWith(failure('context_too_long'));
    this.turn.recorder.notice('history_cut', 'The oldest messages did not fit the summary that Claude Code made.');
  }

  #retry(event: RetryEvent): void {
    this.#translator.moveOn();
    this.#failWith(retryFailure(event));
    if (this.halt.outcome) return;
    this.halt.heard(event.retry_delay_ms);
    const seconds = Math.ceil(event.retry_delay_ms / 1000);
    this.turn.recorder.notice('retrying', `The model did not answer; trying again in ${seconds} s.`);
  }

  #result(result: ResultEvent): void {
    const models = Object.values(result.model_usage_since_last_result);
    this.apiEquivalentUsd = models.reduce((sum, { costUSD }) => sum + costUSD, 0);
    this.turn.recorder.subscriptionUsage(result.num_turns, this.apiEquivalentUsd);
    if (!this.halt.outcome) this.#translator.finish();
    this.gate?.usage.recordRest(result);
    // A turn that outran its interrupt has an ending that the log lacks.
    if (this.halt.outcome) return this.#end(result.is_error);
    this.#end(true);
    this.halt.with(outcomeOf(result, this.#clues));
  }

  #interrupt(): void {
    if (this.#over) return;
    this.#translator.breakOff();
    this.cli.interrupt();
    this.#after(INTERRUPT_GRACE_MS, () => this.#end(false));
  }

  #failWith(error: Failure | null): void {
    if (error) this.halt.with(failed(error));
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }

  #end(inStep: boolean): void {
    this.#over = true;
    clearTimeout(this.#timer);
    this.#resolve(inStep);
  }
}
