import { Alarm } from './alarm.ts';

/** A background job. */
export interface Repeater {
  /** Has it run again as soon as it can. */
  wake: () => void;
  /** Resolves when the round in progress is over. */
  stop: () => Promise<void>;
}

const APART_MS = 10;
let nextTurnAt = 0;

/** Timed rounds start a moment apart, so that an idle server needs only one database connection. */
function untilOwnTurn(): number {
  const now = performance.now();
  nextTurnAt = Math.max(now, nextTurnAt + APART_MS);
  return nextTurnAt - now;
}

/** Runs `work` now, on every wake and at least every `everyMs`, never twice at once. A failure only ends its round. */
export function repeat(everyMs: number, work: () => Promise<unknown>, onError: (error: unknown) => void): Repeater {
  const alarm = new Alarm();
  let stopped = false;
  const rounds = (async () => {
    while (!stopped) {
      await work().catch(onError);
      if (!(await alarm.wait(everyMs))) await alarm.wait(untilOwnTurn());
    }
  })();
  return {
    wake: alarm.ring,
    stop: () => {
      stopped = true;
      alarm.ring();
      return rounds;
    },
  };
}
