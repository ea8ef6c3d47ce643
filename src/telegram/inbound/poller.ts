import { setTimeout as sleep } from 'node:timers/promises';
import { GrammyError, HttpError } from 'grammy';
import { type BotContext, forGrammy } from '../bot.ts';
import type { Intake } from './intake.ts';

const POLL_SECONDS = 25;
/** Used while a series is stored, because old series are deleted only after a poll. */
const SHORT_POLL_SECONDS = 2;
/** A poll that brings this many may have left more behind. */
const MAX_UPDATES = 100;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;
const KINDS = ['message', 'callback_query', 'stopped_message_generation'] as const;

/** Long polling that acknowledges updates only once the intake has stored them. */
export class Poller {
  /** `ok`, or what is wrong. */
  health = 'connecting';
  /** The `performance.now()` since which every poll has succeeded; undefined until one has. */
  listeningSince: number | undefined;
  /** Whether the poller waits for the intake, and so has no poll open. */
  isStoring = false;
  readonly done: Promise<void>;
  #offset: number | undefined;
  #pauseMs = FIRST_PAUSE_MS;

  constructor(
    private readonly context: BotContext,
    private readonly intake: Intake,
    private readonly onStored: () => void,
  ) {
    this.done = this.#run();
  }

  async #run(): Promise<void> {
    while (!this.context.stopping.aborted) await this.#poll().catch((error: unknown) => this.#backOff(error));
  }

  async #poll(): Promise<void> {
    const { services, bot, stopping } = this.context;
    // After an error, the poll returns at once, so that the health check recovers without waiting for an update.
    const timeout = this.health !== 'ok' ? 0 : this.intake.hasSeries ? SHORT_POLL_SECONDS : POLL_SECONDS;
    await bot.identity();
    const request = { offset: this.#offset, timeout, allowed_updates: KINDS };
    const updates = await bot.api.getUpdates(request, forGrammy(stopping));
    const last = updates.at(-1);
    if (last) {
      this.isStoring = true;
      await this.intake.take(updates).finally(() => {
        this.isStoring = false;
        this.onStored();
      });
    }
    // The offset is dropped once it has been used: after a quiet week, ids may start again lower.
    this.#offset = last && last.update_id + 1;
    if (timeout > 0) this.#pauseMs = FIRST_PAUSE_MS;
    else services.log.info('listening to Telegram');
    this.health = 'ok';
    this.listeningSince ??= performance.now();
    if (updates.length < MAX_UPDATES) await this.intake.forgetOld(performance.now() - this.listeningSince);
  }

  async #backOff(err: unknown): Promise<void> {
    const { services, bot, stopping } = this.context;
    if (stopping.aborted) return;
    const health = diagnose(err);
    if (health !== this.health) services.log.warn({ err }, `Telegram: ${health}`);
    this.health = health;
    this.listeningSince = undefined;
    const refusal = err instanceof GrammyError ? err : undefined;
    // A webhook left from the token's earlier use would block polling for good. If this fails, the next poll says so.
    if (refusal?.error_code === 409 && /webhook/i.test(refusal.description))
      await bot.api.deleteWebhook({}, forGrammy(stopping)).catch(() => {});
    const pauseMs = Math.max(this.#pauseMs, (refusal?.parameters.retry_after ?? 0) * 1000);
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    await sleep(pauseMs, undefined, { signal: stopping }).catch(() => {});
  }
}

function diagnose(error: unknown): string {
  if (error instanceof HttpError) return 'unreachable';
  if (!(error instanceof GrammyError)) return 'updates cannot be stored';
  const status = error.error_code;
  if (status === 409) return 'conflict (409): another program is using this token; stop it';
  if (status === 401 || status === 404) return `token rejected (${status}): copy HANGO_TELEGRAM_TOKEN from @BotFather`;
  return `unreachable (${status})`;
}
