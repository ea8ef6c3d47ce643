import { setMaxListeners } from 'node:events';
import type { Command } from '../../core/chat/commands/command.ts';
import type { Services } from '../../core/runs/services.ts';
import { reportTo } from '../../platform/db/database.ts';
import { startJob } from '../../platform/jobs.ts';
import type { Bot } from '../bot.ts';
import type { Outbound } from '../outbound/index.ts';
import type { Arrival } from './arrival.ts';
import { type Desk, handle } from './handle.ts';
import { pruneInbox, unhandled } from './inbox.ts';
import { Intake } from './intake.ts';
import { Poller } from './poller.ts';
import { Queues } from './queues.ts';

/** The sweep finds what an earlier leader stored late. */
const SWEEP_MS = 2000;
const PRUNE_MS = 3_600_000;

export interface Inbound {
  health(): string;
  /** See `Poller`. */
  isStoring(): boolean;
  /** What has been stored and waits to be handled. */
  held(): Arrival[];
  /** What is not handled by then stays in the inbox. */
  stop(): Promise<void>;
}

/** An update goes from the poller through the intake to the inbox, and from there by its chat's queue to `handle`. */
export function startInbound(services: Services, bot: Bot, outbound: Outbound, commands: readonly Command[]): Inbound {
  const { db, log } = services;
  const report = reportTo(log, 'the Telegram inbox failed');
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);

  const desk: Desk = { services, bot, outbound, commands, stopping: signal, isOnline: () => poller.health === 'ok' };
  const queues = new Queues(
    (batch, overtaken) => handle(desk, batch, overtaken).catch(report),
    () => poller.listeningSince,
  );
  const heldIds = (): number[] => queues.held.map(({ id }) => id);
  const dispatcher = startJob(services, {
    name: 'reading the Telegram inbox',
    everyMs: SWEEP_MS,
    run: async () => queues.add(await unhandled(db, bot.id, heldIds())),
  });
  const pruner = startJob(services, {
    name: 'pruning the Telegram inbox',
    everyMs: PRUNE_MS,
    run: () => pruneInbox(db),
  });
  const intake = new Intake(services, bot, signal);
  const poller: Poller = new Poller(bot, log, signal, intake, dispatcher.wake);

  return {
    health: () => poller.health,
    isStoring: () => poller.isStoring,
    held: () => queues.held,
    async stop() {
      stopping.abort();
      await Promise.all([queues.stop(), poller.done, dispatcher.stop(), pruner.stop()]);
    },
  };
}
