import { setTimeout as sleep } from 'node:timers/promises';
import type { Actor } from '../../core/accounts/actor.ts';
import type { Run } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { followRun } from '../../core/runs/stream/follow.ts';
import { mayShowPreview, readPreview, savePreview } from '../../core/runs/stream/previews.ts';
import { wordsIn } from '../../core/words/index.ts';
import { Alarm } from '../../platform/alarm.ts';
import { reportTo, throughOutage } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { isPrivate, type Place } from '../addresses.ts';
import { type Part, renderPreview } from '../markdown/index.ts';
import type { Caller } from './line.ts';
import type { Content, Messenger } from './messenger.ts';
import { RunView } from './run-view.ts';
import { isTrouble, Trouble } from './trouble.ts';

/** A group's message that shows a run. A group that moves gets new message ids. */
interface Preview {
  chatId: number;
  messageId: number;
}

/** How long the first text may take before a sign of thinking appears. */
const THINKING_MS = 400;
/** Between previews, so that they come evenly within Telegram's limits, and not in bursts. */
const GAP_MS = { draft: 800, edit: 3600 };
/** Until this much has been said, a run that shows nothing yet is looked at again with every delta. */
const FIRST_TEXT_LENGTH = 20;
/** A draft lasts 30 s, and the sign of typing 5 s. */
const RENEW_MS = { draft: 20_000, typing: 4500 };

export function previewIdIn(place: Place, saved: unknown): number | undefined {
  const preview = saved as Preview | null;
  return preview?.chatId === place.chatId ? preview.messageId : undefined;
}

/** Shows a run as it goes: as a draft in a private chat, and as one edited message in a group. */
export class Stream {
  /** Resolves when the run has finished or the stream was ended, and its last call is over. Never rejects. */
  readonly done: Promise<unknown>;
  readonly #ending = new AbortController();
  readonly #changed = new Alarm();
  readonly #view: RunView;
  readonly #caller: Caller;
  #messageId: number | undefined;

  constructor(
    private readonly services: Services,
    private readonly messenger: Messenger,
    private readonly run: Run,
    actor: Actor,
    place: Place,
    /** Ends the wait for an absent database. */
    private readonly abandoned: AbortSignal,
  ) {
    this.#view = new RunView(wordsIn(actor.language));
    this.#caller = { place, priority: 'preview', signal: this.#ending.signal };
    const report = (error: unknown): void => this.#report(error);
    this.done = Promise.all([this.#follow(actor).catch(report).finally(this.end), this.#paint().catch(report)]);
  }

  readonly end = (): void => {
    this.#ending.abort();
    this.#changed.ring();
  };

  async #follow(actor: Actor): Promise<void> {
    for await (const events of followRun(this.services, actor, this.run, undefined, this.#ending.signal)) {
      if (events.at(-1)?.type === 'run-finished') return;
      for (const event of events) this.#view.apply(event);
      if (events.at(-1)?.type === 'question') this.services.bus.publish('delivery', actor.userId);
      if (events.some(({ type }) => type !== 'run-started')) this.#changed.ring();
    }
  }

  async #paint(): Promise<void> {
    const { place, signal } = this.#caller;
    await this.#changed.wait(THINKING_MS);
    await this.#awaitFloor();
    if (!isPrivate(place)) this.#messageId = previewIdIn(place, await this.#query(readPreview));
    const gapMs = isPrivate(place) ? GAP_MS.draft : GAP_MS.edit;
    let shown: string | undefined;
    let renewAt = 0;
    for (;;) {
      await this.messenger.line.ready(this.#caller);
      signal.throwIfAborted();
      const { markdown, length } = this.#view;
      const part = renderPreview(markdown);
      const content = JSON.stringify(part ?? null);
      if (content !== shown || performance.now() >= renewAt) {
        shown = (await this.#tryToShow(part)) ? content : undefined;
        renewAt = performance.now() + (isPrivate(place) || part ? RENEW_MS.draft : RENEW_MS.typing);
      }
      // Also after a preview that came out the same, or a model that repeats itself would be rendered at every delta.
      if (part || length > FIRST_TEXT_LENGTH) await sleep(gapMs, undefined, { signal });
      if (shown === undefined) continue;
      // A run that has gone quiet may no longer be running.
      if (!(await this.#changed.wait(Math.ceil(renewAt - performance.now())))) await this.#awaitFloor();
    }
  }

  async #awaitFloor(): Promise<void> {
    const { signal } = this.#caller;
    while (!signal.aborted && !(await this.#query(mayShowPreview))) {
      if (this.#view.length > 0 || this.#view.markdown) await sleep(THINKING_MS / 2, undefined, { signal });
      else await this.#changed.wait(THINKING_MS);
    }
    signal.throwIfAborted();
  }

  /** False if it is worth trying again. Throws if this chat takes no previews. */
  async #tryToShow(part: Part | undefined): Promise<boolean> {
    try {
      if (!part) await this.#showNothing();
      else if (part.markdown === undefined || !(await this.messenger.tryRich(part.markdown, this.#show))) {
        const tail = part.plain.at(-1);
        if (tail) await this.#show(tail);
      }
      return true;
    } catch (error) {
      if (!isTrouble(error, 'throttled', 'unavailable', 'refused')) throw error;
      // The group may have got the message all the same, and each further try could leave another.
      if (error.kind === 'unavailable' && !isPrivate(this.#caller.place) && this.#messageId === undefined) throw error;
      return error.kind === 'refused';
    }
  }

  #showNothing(): Promise<void> {
    if (isPrivate(this.#caller.place)) return this.#show({ text: '' });
    if (this.#messageId !== undefined) return this.#show({ text: '…' });
    return this.messenger.typing(this.#caller).catch((error: unknown) => this.#report(error));
  }

  readonly #show = async (content: Content): Promise<void> => {
    const { place } = this.#caller;
    // The same on every node, so that a draft goes on after a takeover.
    if (isPrivate(place)) return this.messenger.draft(this.#caller, content, Number(`0x${this.run.id.slice(-7)}`) + 1);
    const messageId = await this.messenger.put(this.#caller, content, this.#messageId);
    if (messageId === this.#messageId) return;
    this.#messageId = messageId;
    const preview: Preview = { chatId: place.chatId, messageId };
    await throughOutage(this.abandoned, () => savePreview(this.services.db, this.run.id, preview));
  };

  #query<T>(read: (db: Services['db'], runId: string) => Promise<T>): Promise<T> {
    return throughOutage(this.#ending.signal, () => read(this.services.db, this.run.id));
  }

  #report(err: unknown): void {
    const { log } = this.services;
    if (err instanceof Trouble || err instanceof HangoError) log.debug({ err }, 'a run is not shown as it goes');
    else if (!this.#ending.signal.aborted) reportTo(log, 'could not show a run')(err);
  }
}
