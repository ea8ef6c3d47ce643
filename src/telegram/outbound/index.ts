import type { Api } from 'grammy';
import type { Actor } from '../../core/accounts/actor.ts';
import type { Command } from '../../core/chat/commands/command.ts';
import { menu } from '../../core/chat/commands/index.ts';
import { startOutboxSender } from '../../core/chat/outbox-sender.ts';
import type { Run } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { readPreview, unfinishedChatRuns } from '../../core/runs/stream/previews.ts';
import { Alarm } from '../../platform/alarm.ts';
import { startJob } from '../../platform/jobs.ts';
import { LANGUAGES } from '../../platform/languages.ts';
import { type Place, placeOf, SCHEME } from '../addresses.ts';
import { Messenger } from './messenger.ts';
import { type LivePreview, previewIdIn, startPreview } from './preview.ts';
import { RateLimiter } from './rate-limiter.ts';
import { sendDelivery } from './send-delivery.ts';

export interface Outbound {
  /** Starts the preview of a committed run, unless it has one. The run's answer is sent with or without this. */
  show(run: Run, actor: Actor, place: Place): void;
  /** Sends what it quickly can; the rest stays in the outbox. `atOnce` starts no further message. */
  stop(atOnce?: boolean): Promise<void>;
}

const FIND_RUNS_MS = 5000;
/** On a stop: the time for more messages to leave, and then for Telegram to confirm them. */
const LAST_SENDS_MS = 1000;
const LAST_REPLIES_MS = 2000;
const MENUS: ['all_private_chats' | 'all_group_chats', Command['scope'][]][] = [
  ['all_private_chats', ['anywhere', 'private', 'admin']],
  ['all_group_chats', ['anywhere']],
];

/** Everything that goes to Telegram: deliveries, previews and the menu. Only one node at a time may run it. */
export function startOutbound(services: Services, api: Api, commands: readonly Command[]): Outbound {
  const { db, log } = services;
  const limiter = new RateLimiter(log);
  const messenger = new Messenger(api, limiter);
  const previews = new Map<string, LivePreview>();
  const stopping = new AbortController();

  const sender = startOutboxSender(services, SCHEME, async (delivery, save, signal) => {
    const { id, payload, address, topic, inGroup } = delivery;
    const runId = payload.type === 'question' ? payload.run_id : id;
    // The preview ends first, so that none of it appears after the message.
    await endPreview(runId);
    const saved = 'output' in payload && inGroup ? await readPreview(db, runId) : null;
    const previewId = previewIdIn(placeOf(address, topic), saved);
    return sendDelivery(db, delivery, { messenger, previewId, save, signal });
  });

  // Finds the runs that `show` was not called for: those from before this start, from another node or from a command.
  // A command's reply is a delivery, so that hint wakes the job.
  const finder = startJob(services, {
    name: 'looking for runs to show',
    everyMs: FIND_RUNS_MS,
    wakeOn: 'delivery',
    async run() {
      for (const { actor, address, topic, ...run } of await unfinishedChatRuns(db, SCHEME))
        show(run, actor, placeOf(address, topic));
    },
  });

  // English is the menu for every language that has none of its own.
  const menus = LANGUAGES.flatMap((language) =>
    MENUS.map(([type, scopes]) => {
      const audience = { scope: { type }, ...(language !== 'en' && { language_code: language }) };
      const entries = menu(commands, language, scopes);
      return limiter.unpaced('message', (signal) => api.setMyCommands(entries, audience, signal));
    }),
  );
  Promise.all(menus).catch((err: unknown) => {
    if (!stopping.signal.aborted) log.warn({ err }, "could not register the bot's menu; commands work without it");
  });

  function show(run: Run, actor: Actor, place: Place): void {
    if (previews.has(run.id) || stopping.signal.aborted) return;
    const preview = startPreview({ services, messenger, stopping: stopping.signal }, run, actor, place);
    previews.set(run.id, preview);
    void preview.done.then(() => previews.delete(run.id));
  }

  async function endPreview(runId: string): Promise<void> {
    previews.get(runId)?.abort();
    await previews.get(runId)?.done;
  }

  async function stop(atOnce: boolean = false): Promise<void> {
    stopping.abort();
    if (atOnce) sender.abort();
    const idle = new Alarm();
    void Promise.all([finder.stop(), ...[...previews.keys()].map(endPreview), sender.finish()]).then(idle.ring);
    const finished = await idle.wait(LAST_SENDS_MS);
    sender.abort();
    if (!finished) await idle.wait(LAST_REPLIES_MS);
    limiter.abortCalls();
  }

  return { show, stop };
}
