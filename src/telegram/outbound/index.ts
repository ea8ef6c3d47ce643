import type { Api } from 'grammy';
import type { Actor } from '../../core/accounts/actor.ts';
import type { Command } from '../../core/chat/commands/command.ts';
import type { Run } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { unfinishedChatRuns } from '../../core/runs/stream/previews.ts';
import { Alarm } from '../../platform/alarm.ts';
import { startJob } from '../../platform/jobs.ts';
import { type Place, placeOf, SCHEME } from '../addresses.ts';
import { Drain } from './drain.ts';
import { Line } from './line.ts';
import { registerMenus } from './menu.ts';
import { Messenger } from './messenger.ts';
import { Stream } from './stream.ts';

export interface Outbound {
  /** Shows a committed run as it goes. Idempotent. Its answer is sent with or without this. */
  show(run: Run, actor: Actor, place: Place): void;
  /** Sends what it quickly can; the rest stays in the outbox. `atOnce` starts no further message. */
  stop(atOnce?: boolean): Promise<void>;
}

const PICK_UP_MS = 5000;
/** On a stop: the time for more messages to leave, and then for Telegram to confirm them. */
const LAST_SENDS_MS = 1000;
const LAST_REPLIES_MS = 2000;

/** Everything that goes to Telegram. Only one node at a time may run it. */
export function startOutbound(services: Services, api: Api, commands: readonly Command[]): Outbound {
  const { db, bus, log } = services;
  const line = new Line(log);
  const messenger = new Messenger(api, line);
  const streams = new Map<string, Stream>();
  const stopping = new AbortController();
  const drain = new Drain(services, messenger, endStream);
  bus.on('delivery', drain.wake);
  // A command that starts or resumes a run says so through the outbox.
  const pickUps = startJob(services, {
    name: 'looking for runs to show',
    everyMs: PICK_UP_MS,
    wakeOn: 'delivery',
    run: pickUp,
  });
  registerMenus(api, line, commands).catch((err: unknown) => {
    if (!stopping.signal.aborted) log.warn({ err }, "could not register the bot's menu; commands work without it");
  });

  function show(run: Run, actor: Actor, place: Place): void {
    if (streams.has(run.id) || stopping.signal.aborted) return;
    const stream = new Stream(services, messenger, run, actor, place, stopping.signal);
    streams.set(run.id, stream);
    void stream.done.then(() => {
      streams.delete(run.id);
      drain.wake();
    });
  }

  async function endStream(runId: string): Promise<void> {
    const stream = streams.get(runId);
    stream?.end();
    await stream?.done;
  }

  /** Runs from before this start, or made on another node. */
  async function pickUp(): Promise<void> {
    for (const { actor, address, topic, ...run } of await unfinishedChatRuns(db, SCHEME))
      show(run, actor, placeOf(address, topic));
  }

  async function stop(atOnce: boolean = false): Promise<void> {
    stopping.abort();
    if (atOnce) drain.abort();
    bus.off('delivery', drain.wake);
    const idle = new Alarm();
    void Promise.all([pickUps.stop(), ...[...streams.keys()].map(endStream), drain.finish()]).then(idle.ring);
    const finished = await idle.wait(LAST_SENDS_MS);
    drain.abort();
    if (!finished) await idle.wait(LAST_REPLIES_MS);
    line.hangUp();
  }

  return { show, stop };
}
