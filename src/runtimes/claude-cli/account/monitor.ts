import { tellOnce } from '../../../core/outbox/once.ts';
import type { Outbox } from '../../../core/outbox/outbox.ts';
import type { Services } from '../../../core/runs/services.ts';
import { reportTo } from '../../../platform/db/database.ts';
import type { HangoError } from '../../../platform/errors.ts';
import { timeFor } from '../../../platform/languages.ts';
import { accountFailure, failure } from '../failures.ts';
import { HOOKS } from '../protocol.ts';
import type { CliProcess } from '../process/cli-process.ts';
import { initializeReply, type RateLimit } from '../protocol.ts';
import { type LimitWindow, saveModels, saveWindows } from './store.ts';
import { subscriptionWordsIn } from './words.ts';

/** What processes say of the owner's subscription: the sign-in, its models and its limits. No run waits for the storing. */
export class Account {
  readonly #checks = new WeakMap<CliProcess, Promise<HangoError | null>>();
  #stored: Promise<void> = Promise.resolve();

  constructor(
    private readonly services: Services,
    readonly ownerId: string,
  ) {}

  /**
   * Initialises the process, once, and gives why it may get no prompt, if so. Asked at each launch, since an update
   * of the CLI can change which credential it picks. Rejects when the process ends first.
   */
  check(cli: CliProcess): Promise<HangoError | null> {
    const check = this.#checks.get(cli) ?? this.#initialize(cli);
    this.#checks.set(cli, check);
    return check;
  }

  stored(): Promise<void> {
    return this.#stored;
  }

  async #initialize(cli: CliProcess): Promise<HangoError | null> {
    cli.onLimits = (info) => this.#store(() => recordLimits(this.services, this.ownerId, info));
    const reply = initializeReply.safeParse(await cli.request('initialize', { hooks: HOOKS })).data;
    if (!reply) return failure('cli_crashed');
    const problem = accountFailure(reply.account);
    const models = problem ? [] : reply.models.map(({ value }) => value).filter((name) => name !== 'default');
    this.#store(() => saveModels(this.services.db, this.ownerId, models));
    return problem;
  }

  /** In order, so that the latest word stands. */
  #store(write: () => Promise<void>): void {
    this.#stored = this.#stored
      .then(write)
      .catch(reportTo(this.services.log, 'Could not store the subscription’s state'));
  }
}

/** Used when Claude Code gives no warning of its own. */
const NEAR_LIMIT = 0.9;

/** Stores what the CLI says of the limits. Warns once in a window that it is nearly used, and once of paid extra usage. */
export async function recordLimits(outbox: Outbox, ownerId: string, info: RateLimit): Promise<void> {
  const windows = windowsOf(info);
  await saveWindows(outbox.db, ownerId, windows);
  for (const window of windows) {
    const { name, utilization, extra_usage } = window;
    const warned = name === info.rateLimitType && info.status === 'allowed_warning';
    if (extra_usage) await warnOnce(outbox, ownerId, window, 'extraUsage');
    else if (info.status !== 'rejected' && (warned || (utilization ?? 0) >= NEAR_LIMIT))
      await warnOnce(outbox, ownerId, window, 'nearLimit');
  }
}

/** The event's own fields describe the window that is nearest its limit. */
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

function warnOnce(
  outbox: Outbox,
  ownerId: string,
  { name, resets_at }: LimitWindow,
  warning: 'nearLimit' | 'extraUsage',
): Promise<void> {
  return tellOnce(outbox, ownerId, `${warning} ${name} ${resets_at}`, (words, owner) => {
    const reset = words.answers.resetsAt(timeFor(owner, new Date(resets_at)));
    const own = subscriptionWordsIn(owner.language);
    return `${own[warning](own.window(name))} ${reset}`;
  });
}
