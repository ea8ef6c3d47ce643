import type { Services } from '../../core/runs/services.ts';
import { reportTo } from '../../platform/db/database.ts';
import type { HangoError } from '../../platform/errors.ts';
import type { CliProcess } from './cli-process.ts';
import { accountFailure, failure } from './failures.ts';
import { recordLimits } from './limits.ts';
import { HOOKS } from './native/hooks.ts';
import { saveModels } from './subscription.ts';
import { initializeReply } from './wire.ts';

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
