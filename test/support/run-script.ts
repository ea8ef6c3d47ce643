import { rmSync } from 'node:fs';
import { constants } from 'node:os';
import { scratchDir } from './postgres.ts';
import { stopAll } from './server-process.ts';

/** Runs a script's `main` and exits. However it ends, Ctrl-C included, its processes and scratch folders go too. */
export async function runScript(main: () => Promise<void>): Promise<never> {
  const interrupted = new Promise<number>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
      process.on(signal, () => resolve(128 + constants.signals[signal]));
    // The reader has gone, as after `| head`.
    process.stdout.on('error', () => resolve(128 + constants.signals.SIGPIPE));
  });
  const root = scratchDir();
  process.env.TMPDIR = root;
  const ended = main().then(
    () => 0,
    (error: unknown) => ({ error }),
  );
  const outcome = await Promise.race([interrupted, ended]);
  await stopAll();
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  if (typeof outcome === 'number') process.exit(outcome);
  console.error(outcome.error);
  process.exit(1);
}
