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

export interface LivePreview {
  /** Resolves when the preview is over and its last call has returned. Never rejects. */
  done: Promise<unknown>;
  abort(): void;
}

/** Shows a run in progress: as a draft in a private chat, and as one edited message in a group. */
export function startPreview(
  { services, messenger, stopping }: { services: Services; messenger: Messenger; stopping: AbortSignal },
  run: Run,
  actor: Actor,
  place: Place,
): LivePreview {
  const { db, log } = services;
  const ending = new AbortController();
  const { signal } = ending;
  const call: CallOptions = { place, priority: 'preview', signal };
  const inGroup = !isPrivate(place);
  const view = new RunPreview(wordsIn(actor.language));
  const changed = new Alarm();
  let messageId: number | undefined;

  function abort(): void {
    ending.abort();
    changed.ring();
  }

  async function follow(): Promise<void> {
    for await (const events of followRun(services, actor, run, undefined, signal)) {
      if (events.at(-1)?.type === 'run-finished') return;
      for (const event of events) view.apply(event);
      if (events.some(({ type }) => type !== 'run-started')) changed.ring();
    }
  }

  async function render(): Promise<void> {
    await changed.wait(THINKING_MS);
    await waitForTurn();
    if (inGroup) messageId = previewIdIn(place, await throughOutage(signal, () => readPreview(db, run.id)));
    let shown: string | undefined;
    let renewAt = 0;
    for (;;) {
      await messenger.limiter.ready(call);
      signal.throwIfAborted();
      const { markdown, length } = view;
      const part = renderPreview(markdown);
      const content = JSON.stringify(part ?? null);
      if (content !== shown || performance.now() >= renewAt) {
        shown = (await tryToShow(part)) ? content : undefined;
        renewAt = performance.now() + (inGroup && !part ? RENEW_MS.typing : RENEW_MS.draft);
      }
      // Pause after an unchanged preview too, or a model that repeats itself would be rendered at every delta.
      if (part || length > FIRST_TEXT_LENGTH) await sleep(inGroup ? GAP_MS.edit : GAP_MS.draft, undefined, { signal });
      if (shown === undefined) continue;
      // A run that has gone quiet may be waiting or queued again, and its preview must then not be renewed.
      if (!(await changed.wait(Math.ceil(renewAt - performance.now())))) await waitForTurn();
    }
  }

  /** Waits until the run is running and its chat's outbox is empty, so that previews and messages stay in order. */
  async function waitForTurn(): Promise<void> {
    while (!signal.aborted && !(await throughOutage(signal, () => mayShowPreview(db, run.id)))) {
      if (view.length > 0 || view.markdown) await sleep(THINKING_MS / 2, undefined, { signal });
      else await changed.wait(THINKING_MS);
    }
    signal.throwIfAborted();
  }

  /** False if it is worth trying again. Throws if this chat takes no previews. */
  async function tryToShow(part: AnswerPart | undefined): Promise<boolean> {
    try {
      if (!part && inGroup && messageId === undefined) await messenger.typing(call).catch(report);
      else if (!part) await show({ text: inGroup ? '…' : '' });
      else if (!(await messenger.tryRich(part.markdown, show)) && part.plain[0]) await show(part.plain[0]);
      return true;
    } catch (error) {
      if (!isApiError(error, 'throttled', 'unavailable', 'refused')) throw error;
      // The group may have got the first message although the call failed, and each further try could leave another.
      if (error.kind === 'unavailable' && inGroup && messageId === undefined) throw error;
      return error.kind === 'refused';
    }
  }

  async function show(content: MessageContent): Promise<void> {
    // The draft's id comes from the run's, so that it is the same on every node and survives a takeover.
    if (!inGroup) return messenger.draft(call, content, Number(`0x${run.id.slice(-7)}`) + 1);
    const saved: SavedPreview = { chatId: place.chatId, messageId: await messenger.put(call, content, messageId) };
    if (saved.messageId === messageId) return;
    messageId = saved.messageId;
    // This waits through an outage even after `abort`, because the answer needs the id to replace the preview.
    await throughOutage(stopping, () => savePreview(db, run.id, saved));
  }

  function report(err: unknown): void {
    if (err instanceof BotApiError || err instanceof HangoError) log.debug({ err }, 'a run has no preview');
    else if (!signal.aborted) reportTo(log, 'could not show a run')(err);
  }

  return { abort, done: Promise.all([follow().catch(report).finally(abort), render().catch(report)]) };
}
