import { Alarm } from './alarm.ts';

/** A background job. */
export interface Repeater {
  /** Has it run again as soon as it can. */
  wake: () => void;
  /** Resolves when the round in progress is over. */
  stop: () => Promise<void>;
}

/** Runs `work` now, on every wake and at least every `everyMs`, never twice at once. A failure only ends its round. */
export function repeat(everyMs: number, work: () => Promise<unknown>, onError: (error: unknown) => void): Repeater {
  const alarm = new Alarm();
  let stopped = false;
  const rounds = (async () => {
    while (!stopped) {
      await work().catch(onError);
      await alarm.wait(everyMs);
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
