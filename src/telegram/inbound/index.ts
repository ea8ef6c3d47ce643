import { setMaxListeners } from 'node:events';
import { reportTo } from '../../platform/db/database.ts';
import { startJob } from '../../platform/jobs.ts';
import { type HandlerContext, handle } from './handle.ts';
import { pruneInbox, unhandled } from './inbox.ts';
import { Intake } from './intake.ts';
import { Poller } from './poller.ts';
import { Queues } from './queues.ts';

/** The inbox is also read on a timer, to find what an earlier leader stored late. */
const SWEEP_MS = 2000;
const PRUNE_MS = 3_600_000;

export interface Inbound {
  poller: Poller;
  queues: Queues;
  /** What is not handled by then stays in the inbox. */
  stop(): Promise<void>;
}

/** An update goes from the poller through the intake to the inbox, and from there by its chat's queue to `handle`. */
export function startInbound(parts: Omit<HandlerContext, 'stopping' | 'isOnline'>): Inbound {
  const { services, bot } = parts;
  const report = reportTo(services.log, 'the Telegram inbox failed');
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);

  const context: HandlerContext = { ...parts, stopping: stopping.signal, isOnline: () => poller.health === 'ok' };
  const queues = new Queues(
    (batch, interrupted) => handle(context, batch, interrupted).catch(report),
    () => poller.listeningSince,
  );
  const read = async (): Promise<void> => queues.add(await unhandled(services.db, bot.id, queues.held));
  const prune = (): Promise<void> => pruneInbox(services.db);
  const reader = startJob(services, { name: 'reading the Telegram inbox', everyMs: SWEEP_MS, run: read });
  const pruner = startJob(services, { name: 'pruning the Telegram inbox', everyMs: PRUNE_MS, run: prune });
  const poller: Poller = new Poller(context, new Intake(context), reader.wake);

  async function stop(): Promise<void> {
    stopping.abort();
    await Promise.all([queues.stop(), poller.done, reader.stop(), pruner.stop()]);
  }

  return { poller, queues, stop };
}
