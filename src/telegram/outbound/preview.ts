import { setTimeout as sleep } from 'node:timers/promises';
import type { Actor } from '../../core/accounts/actor.ts';
import { RunPreview } from '../../core/chat/wording.ts';
import type { Run } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { followRun } from '../../core/runs/stream/follow.ts';
import { mayShowPreview, readPreview, savePreview } from '../../core/runs/stream/previews.ts';
import { wordsIn } from '../../core/words/index.ts';
import { Alarm } from '../../platform/alarm.ts';
import { reportTo, throughOutage } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { isPrivate, type Place } from '../addresses.ts';
import { type AnswerPart, renderPreview } from '../markdown/index.ts';
import { BotApiError, isApiError } from './errors.ts';
import type { MessageContent, Messenger } from './messenger.ts';
import type { CallOptions } from './rate-limiter.ts';

/** The message in a group that shows a run. Its id holds only under this chat id: a group that moves gets new ones. */
interface SavedPreview {
  chatId: number;
  messageId: number;
}

/** How long the first text may take before a thinking placeholder or a typing indicator appears. */
const THINKING_MS = 400;
/** Between previews, so that they come evenly within Telegram's limits, and not in bursts. */
const GAP_MS = { draft: 800, edit: 3600 };
/** While a run has written less than this and none of it can be shown yet, every delta is rendered without a pause. */
const FIRST_TEXT_LENGTH = 20;
/** A draft lasts 30 s, and the typing indicator 5 s. */
const RENEW_MS = { draft: 20_000, typing: 4500 };

export function previewIdIn(place: Place, saved: unknown): number | undefined {
  const preview = saved as SavedPreview | null;
  return preview?.chatId === place.chatId ? preview.messageId : undefined;
}

/** Shows a run in progress: as a draft in a private chat, and as one edited message in a group. */
export class PreviewStream {
  /** Resolves when the run has finished or the stream was ended, and its last call is over. Never rejects. */
  readonly done: Promise<unknown>;
  readonly #ending = new AbortController();
  readonly #changed = new Alarm();
  readonly #view: RunPreview;
  readonly #call: CallOptions;
  #messageId: number | undefined;

  constructor(
    private readonly services: Services,
    private readonly messenger: Messenger,
    private readonly run: Run,
    actor: Actor,
    place: Place,
    /** Ends the wait for the database during an outage. */
    private readonly stopping: AbortSignal,
  ) {
    this.#view = new RunPreview(wordsIn(actor.language));
    this.#call = { place, priority: 'preview', signal: this.#ending.signal };
    const report = (error: unknown): void => this.#report(error);
    const following = this.#follow(actor).catch(report);
    this.done = Promise.all([following, this.#render().catch(report)]);
    void following.then(() => this.end());
  }

  /** Resolves when no more of the preview can appear. */
  end(): Promise<unknown> {
    this.#ending.abort();
    this.#changed.ring();
    return this.done;
  }

  async #follow(actor: Actor): Promise<void> {
    for await (const events of followRun(this.services, actor, this.run, undefined, this.#ending.signal)) {
      if (events.at(-1)?.type === 'run-finished') return;
      for (const event of events) this.#view.apply(event);
      if (events.some(({ type }) => type !== 'run-started')) this.#changed.ring();
    }
  }

  async #render(): Promise<void> {
    const { place, signal } = this.#call;
    await this.#changed.wait(THINKING_MS);
    await this.#waitForTurn();
    if (!isPrivate(place)) this.#messageId = previewIdIn(place, await this.#query(readPreview));
    const gapMs = isPrivate(place) ? GAP_MS.draft : GAP_MS.edit;
    let shown: string | undefined;
    let renewAt = 0;
    for (;;) {
      await this.messenger.limiter.ready(this.#call);
      signal.throwIfAborted();
      const { markdown, length } = this.#view;
      const part = renderPreview(markdown);
      const content = JSON.stringify(part ?? null);
      if (content !== shown || performance.now() >= renewAt) {
        shown = (await this.#tryToShow(part)) ? content : undefined;
        renewAt = performance.now() + (isPrivate(place) || part ? RENEW_MS.draft : RENEW_MS.typing);
      }
      // Pause after an unchanged preview too, or a model that repeats itself would be rendered at every delta.
      if (part || length > FIRST_TEXT_LENGTH) await sleep(gapMs, undefined, { signal });
      if (shown === undefined) continue;
      // A run that has gone quiet may be waiting or queued again, and its preview must then not be renewed.
      if (!(await this.#changed.wait(Math.ceil(renewAt - performance.now())))) await this.#waitForTurn();
    }
  }

  /** Waits until the run is running and its chat's outbox is empty, so that previews and messages stay in order. */
  async #waitForTurn(): Promise<void> {
    const { signal } = this.#call;
    while (!signal.aborted && !(await this.#query(mayShowPreview))) {
      if (this.#view.length > 0 || this.#view.markdown) await sleep(THINKING_MS / 2, undefined, { signal });
      else await this.#changed.wait(THINKING_MS);
    }
    signal.throwIfAborted();
  }

  /** False if it is worth trying again. Throws if this chat takes no previews. */
  async #tryToShow(part: AnswerPart | undefined): Promise<boolean> {
    try {
      if (!part) await this.#showNothing();
      else if (part.markdown === undefined || !(await this.messenger.tryRich(part.markdown, this.#show))) {
        const tail = part.plain.at(-1);
        if (tail) await this.#show(tail);
      }
      return true;
    } catch (error) {
      if (!isApiError(error, 'throttled', 'unavailable', 'refused')) throw error;
      // The group may have got the first message although the call failed, and each further try could leave another.
      if (error.kind === 'unavailable' && !isPrivate(this.#call.place) && this.#messageId === undefined) throw error;
      return error.kind === 'refused';
    }
  }

  #showNothing(): Promise<void> {
    if (isPrivate(this.#call.place)) return this.#show({ text: '' });
    if (this.#messageId !== undefined) return this.#show({ text: '…' });
    return this.messenger.typing(this.#call).catch((error: unknown) => this.#report(error));
  }

  readonly #show = async (content: MessageContent): Promise<void> => {
    const { place } = this.#call;
    // The draft's id comes from the run's, so that it is the same on every node and survives a takeover.
    if (isPrivate(place)) return this.messenger.draft(this.#call, content, Number(`0x${this.run.id.slice(-7)}`) + 1);
    const messageId = await this.messenger.put(this.#call, content, this.#messageId);
    if (messageId === this.#messageId) return;
    this.#messageId = messageId;
    const preview: SavedPreview = { chatId: place.chatId, messageId };
    await throughOutage(this.stopping, () => savePreview(this.services.db, this.run.id, preview));
  };

  #query<T>(read: (db: Services['db'], runId: string) => Promise<T>): Promise<T> {
    return throughOutage(this.#ending.signal, () => read(this.services.db, this.run.id));
  }

  #report(err: unknown): void {
    const { log } = this.services;
    if (err instanceof BotApiError || err instanceof HangoError) log.debug({ err }, 'a run is not shown as it goes');
    else if (!this.#ending.signal.aborted) reportTo(log, 'could not show a run')(err);
  }
}
