import type { Outbox } from '../../../core/outbox/outbox.ts';
import { tellOnce } from '../../../core/outbox/tell-once.ts';
import type { Services } from '../../../core/runs/services.ts';
import { reportTo } from '../../../platform/db/database.ts';
import { timeFor } from '../../../platform/languages.ts';
import { accountError, cliError } from '../failures.ts';
import type { CliProcess } from '../process/cli-process.ts';
import { HOOKS, initializeReply, type RateLimit } from '../protocol.ts';
import { type LimitWindow, saveModels, saveWindows } from './store.ts';
import { subscriptionWordsIn } from './words.ts';

/** The share of a limit at which the owner is warned, if Claude Code has given no warning of its own. */
const NEAR_LIMIT = 0.9;

/** Checks each process's sign-in, and stores what the process reports of the subscription's models and limits. */
export class AccountMonitor {
  /** Settles when all that was reported so far is stored. No run waits for this. */
  writes: Promise<void> = Promise.resolve();
  readonly #checks = new WeakMap<CliProcess, Promise<void>>();

  constructor(
    private readonly services: Services,
    readonly ownerId: string,
  ) {}

  /**
   * Initialises the process, once. Rejects if it is not signed in to the subscription, or ends first. Every process
   * is checked, since an update of the CLI can change which credential it picks.
   */
  check(cli: CliProcess): Promise<void> {
    const check = this.#checks.get(cli) ?? this.#initialize(cli);
    this.#checks.set(cli, check);
    return check;
  }

  async #initialize(cli: CliProcess): Promise<void> {
    cli.onLimits = (info) => this.#store(() => recordLimits(this.services, this.ownerId, info));
    const reply = initializeReply.safeParse(await cli.request('initialize', { hooks: HOOKS })).data;
    if (!reply) throw cliError('cli_crashed');
    const error = accountError(reply.account);
    const models = error ? [] : reply.models.map(({ value }) => value).filter((name) => name !== 'default');
    this.#store(() => saveModels(this.services.db, this.ownerId, models));
    if (error) throw error;
  }

  /** Writes one report after another, so that an older one cannot overwrite a newer. */
  #store(write: () => Promise<void>): void {
    this.writes = this.writes
      .then(write)
      .catch(reportTo(this.services.log, 'Could not store the subscription’s state'));
  }
}

/** Stores the limits. In each window, the owner gets one warning when it is nearly used, and one of paid extra usage. */
async function recordLimits(outbox: Outbox, ownerId: string, info: RateLimit): Promise<void> {
  const windows = windowsOf(info);
  await saveWindows(outbox.db, ownerId, windows);
  for (const { name, utilization, extra_usage, resets_at } of windows) {
    const isNear =
      (name === info.rateLimitType && info.status === 'allowed_warning') || (utilization ?? 0) >= NEAR_LIMIT;
    if (!extra_usage && (!isNear || info.status === 'rejected')) continue;
    const warning = extra_usage ? 'extraUsage' : 'nearLimit';
    await tellOnce(outbox, ownerId, `${warning} ${name} ${resets_at}`, (words, owner) => {
      const own = subscriptionWordsIn(owner.language);
      return `${own[warning](own.window(name))} ${words.answers.resetsAt(timeFor(owner, new Date(resets_at)))}`;
    });
  }
}

/** The windows that have not reset yet. The event's top-level fields describe the one that is nearest its limit. */
function windowsOf(info: RateLimit): LimitWindow[] {
  const { rateLimitType: nearest = 'five_hour', unifiedWindows: all = {}, resetsAt, status } = info;
  const utilization = info.utilization ?? all[nearest]?.utilization ?? (status === 'rejected' ? 1 : undefined);
  const known = { ...all, [nearest]: { utilization, resetsAt: resetsAt ?? all[nearest]?.resetsAt } };
  return Object.entries(known).flatMap(([name, window]) => {
    const reset = new Date((window?.resetsAt ?? 0) * 1000);
    if (!(reset.getTime() > Date.now())) return [];
    const extra_usage = name === nearest && info.isUsingOverage === true;
    return { name, utilization: window?.utilization ?? null, resets_at: reset.toISOString(), extra_usage };
  });
}
