import { LRUCache } from 'lru-cache';
import type { Words } from '../deliveries/catalog/index.ts';
import { settleMatters, tellAdminsOnce, tellOnce } from '../deliveries/once.ts';
import { budgetResetDay } from '../usage/budget.ts';
import type { Claim } from './claim.ts';
import type { Run } from './run.ts';
import type { Services } from './services.ts';

/** The failures that only an admin can mend. A run that succeeds on the same provider shows that they are mended. */
const CODES = [
  'provider_not_configured',
  'provider_auth_failed',
  'provider_no_credit',
  'provider_account_refused',
  'cli_not_signed_in',
] as const satisfies (keyof Words['alerts'])[];

const WARN_AT = 0.8;

/** Tells people, once, when something needs them; and again only if it comes back after it was mended. */
export class Alerts {
  /** Saves a write after every run. */
  readonly #settledLately = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });

  constructor(private readonly services: Services) {}

  async after(claim: Claim, run: Run): Promise<void> {
    if (run.usage.cost_usd > claim.usage.cost_usd)
      await this.#warnOfBudget(claim, run.usage.cost_usd - claim.usage.cost_usd);
    await this.#tellOfFailure(claim, run);
  }

  /** Once for each month and limit: a person of their own budget, the admins of the household's. */
  async #warnOfBudget({ actor, budget: { person, tenant } }: Claim, addedUsd: number): Promise<void> {
    const isNear = (spentUsd: number, limitUsd: number): boolean => spentUsd + addedUsd >= limitUsd * WARN_AT;
    const day = budgetResetDay();
    const { limit_usd: own } = person;
    if (own !== null && isNear(person.spent_usd, own)) {
      await tellOnce(this.services, actor.userId, `budget ${day} ${own}`, (words) => words.budgets.near(own, day));
    }
    if (isNear(tenant.spent_usd, tenant.limit_usd)) {
      const matter = `quota ${day} ${tenant.limit_usd}`;
      await tellAdminsOnce(this.services, actor.tenantId, matter, (words) =>
        words.budgets.householdNear(tenant.limit_usd, day),
      );
    }
  }

  async #tellOfFailure({ agent, actor: { tenantId } }: Claim, run: Run): Promise<void> {
    const scope = `${tenantId} ${agent.provider}`;
    const matter = (code: string): string => `${scope} ${code}`;
    const code = CODES.find((each) => each === run.error?.code);
    if (code) {
      this.#settledLately.delete(scope);
      await tellAdminsOnce(this.services, tenantId, matter(code), (words) => words.alerts[code]);
    } else if (run.status === 'succeeded' && !this.#settledLately.has(scope)) {
      this.#settledLately.set(scope, true);
      await settleMatters(this.services.db, CODES.map(matter));
    }
  }
}
