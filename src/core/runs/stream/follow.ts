import { Alarm } from '../../../platform/alarm.ts';
import { throughOutage } from '../../../platform/db/database.ts';
import type { Actor } from '../../accounts/actor.ts';
import { getRun, type Run } from '../run.ts';
import type { Services } from '../services.ts';
import { eventsOf, FINISHED_ID, positionOf, type RunEvent, readEvents, STARTED_ID } from './events.ts';

/** A hint can be lost, so a follower also looks this often. */
const LOOK_AGAIN_MS = 1000;
const REPORTS_PER_BATCH = 1000;

/**
 * A run's events after `lastEventId`, in batches, until it finishes or `signal` aborts. They come from memory
 * while this node executes the run, and otherwise from the database. A follower holds nothing but its position, so a
 * slow one delays nobody. Throws `not_found` if the run is deleted meanwhile.
 */
export async function* followRun(
  { db, live }: Services,
  actor: Actor,
  run: Run,
  lastEventId: string | undefined,
  signal: AbortSignal,
): AsyncGenerator<RunEvent[], void, void> {
  const alarm = new Alarm();
  live.on(run.id, alarm.ring);
  signal.addEventListener('abort', alarm.ring);
  try {
    if (!lastEventId)
      yield [{ id: STARTED_ID, type: 'run-started', data: { run_id: run.id, session_id: run.session_id } }];
    let position = positionOf(lastEventId ?? STARTED_ID);
    // A run that is still queued will most likely start on this node in a moment, and need no reading at all.
    if (run.status === 'queued' && !live.feedOf(run.id)) await alarm.wait(LOOK_AGAIN_MS);

    while (!signal.aborted) {
      const feed = live.feedOf(run.id);
      if (feed?.attempt === 1 && position.attempt === 0) position = { attempt: 1, seq: 0 };
      let events: RunEvent[];
      let latest: Run | null | undefined;
      // If the attempt is over and the run is not, a later attempt may be anywhere, so only the database can tell.
      if (feed?.attempt === position.attempt && (feed.lastRun === undefined || feed.lastRun?.finished_at)) {
        const end = Math.min(feed.released, position.seq + REPORTS_PER_BATCH);
        events = eventsOf(position, feed.reports.slice(position.seq, end));
        if (end === feed.released) latest = feed.lastRun;
      } else {
        // The run is read first: if it had finished by then, all its events were stored.
        const stored = await throughOutage(signal, () => getRun(db, actor, run.id));
        events = await throughOutage(signal, () => readEvents(db, run.id, position));
        if (events.length === 0) latest = stored;
        // Nothing more is stored, and a later attempt is running on this node, so its feed is next.
        if (events.length === 0 && feed && feed.lastRun === undefined && feed.attempt > position.attempt) {
          position = { attempt: feed.attempt, seq: 0 };
          continue;
        }
      }
      if (latest?.finished_at) return yield [...events, { id: FINISHED_ID, type: 'run-finished', data: latest }];
      const last = events.at(-1);
      if (last) {
        position = positionOf(last.id);
        yield events;
      } else await alarm.wait(LOOK_AGAIN_MS);
    }
  } finally {
    live.off(run.id, alarm.ring);
    signal.removeEventListener('abort', alarm.ring);
  }
}
