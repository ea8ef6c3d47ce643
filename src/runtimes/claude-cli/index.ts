import type { LaneSetup } from '../../core/runs/runtime.ts';
import type { Hooks, Services } from '../../core/runs/services.ts';
import { deletedSessions } from '../../core/sessions/sessions.ts';
import type { Config } from '../../platform/config/config.ts';
import type { Job } from '../../platform/jobs.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import { resultOfCutOff } from './native/tools.ts';
import { undoEdits } from './native/undo.ts';
import { SessionFiles } from './process/session-files.ts';
import { forgetCliSessions } from './stored-sessions.ts';

// All that the rest of hango uses of this runtime. The code that runs Claude Code is imported only when it is needed.

export { readModels, readSubscriptionUse } from './account/store.ts';
export { subscriptionWordsIn } from './account/words.ts';
export { checkNativeTools, checkWorkspace } from './native/tools.ts';

/** Gives Claude Code's version if it is signed in to a subscription. Otherwise throws the remedy. */
export async function requireSignedIn(config: Config): Promise<string> {
  return (await import('./account/sign-in.ts')).requireSignedIn(config);
}

export interface Subscription {
  /** Undefined on a node that leaves the lane to others. The owner must exist by now. */
  serve(services: Services): LaneSetup | undefined;
  /** Deletes the files of deleted sessions, also while the runtime is off. */
  cleanUp(services: Services): Job;
  close(): Promise<void>;
}

export const subscriptionHooks: Hooks = {
  onRewind: ({ db, config }, sessionId, messageIds) => undoEdits(db, sessionId, messageIds, config.claudeCli.serve),
  onRestore: forgetCliSessions,
};

/** Throws `invalid_settings`, with the remedy, when the CLI is needed and is missing or too old. */
export async function startSubscription(config: Config, log: Log): Promise<Subscription> {
  const { ownerId, claudeCli } = config;
  const cli =
    ownerId && claudeCli.serve ? await (await import('./runtime.ts')).startClaudeCli(config, log, ownerId) : undefined;
  const files = new SessionFiles(config);
  return {
    serve: (services) =>
      claudeCli.serve
        ? { maxConcurrent: claudeCli.maxConcurrent, runtime: cli?.serve(services), resultOfCutOff }
        : undefined,
    cleanUp: ({ db }) => ({
      name: 'deleting the files of deleted sessions',
      everyMs: 60_000,
      wakeOn: 'deletion',
      async run() {
        for (const id of await deletedSessions(db, await files.sessions()))
          await (cli ? cli.forget(id) : files.delete(id));
      },
    }),
    close: async () => cli?.close(),
  };
}
