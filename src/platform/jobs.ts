import { Alarm } from './alarm.ts';
import type { Bus, Topic } from './db/bus.ts';
import { reportTo } from './db/database.ts';
import type { Log } from './telemetry/log.ts';

/** Work that a node repeats in the background. Its rounds never overlap, and an error ends only the round that threw it. */
export interface Job {
  /** For the log, which says "NAME failed". */
  name: string;
  /** The longest pause between two rounds. */
  everyMs: number;
  /** The pause before the first round; none by default. */
  firstAfterMs?: number;
  /** A hint on this topic starts the next round early. */
  wakeOn?: Topic;
  /** One round. It resolves to `again` if more work is waiting. `stopping` aborts when the job is stopped. */
  run(stopping: AbortSignal): Promise<unknown>;
}

export interface RunningJob {
  /** Starts the next round as soon as possible. */
  wake: () => void;
  /** Resolves when the round in progress is over. */
  stop: () => Promise<void>;
}

export function startJob({ bus, log }: { bus: Bus; log: Log }, job: Job): RunningJob {
  const alarm = new Alarm();
  const stopping = new AbortController();
  const report = reportTo(log, `${job.name} failed`);
  async function repeat(): Promise<void> {
    if (job.firstAfterMs) await alarm.wait(job.firstAfterMs);
    while (!stopping.signal.aborted) {
      if ((await job.run(stopping.signal).catch(report)) !== 'again') await alarm.wait(job.everyMs);
    }
    if (job.wakeOn) bus.off(job.wakeOn, alarm.ring);
  }
  if (job.wakeOn) bus.on(job.wakeOn, alarm.ring);
  const rounds = repeat();
  return {
    wake: alarm.ring,
    stop: () => {
      stopping.abort();
      alarm.ring();
      return rounds;
    },
  };
}
