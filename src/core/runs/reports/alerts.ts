import { LRUCache } from 'lru-cache';
import type { Failure } from '../../../platform/errors.ts';
import { type Agent, SUBSCRIPTION } from '../../agents/agent.ts';
import { resolveAlerts, tellAdminsOnce, tellOnce } from '../../outbox/tell-once.ts';
import { budgetResetDay, NEAR_SHARE } from '../../usage/budget.ts';
import { type Words, wordsIn } from '../../words/index.ts';
import type { Claim } from '../queue/claim.ts';
import type { Run } from '../run.ts';
import type { Services } from '../services.ts';

/** The failures that are the set-up's or the account's fault, which the person who wrote cannot mend. */
const CODES = Object.keys(wordsIn('en').runAlerts) as AlertCode[];

type AlertCode = keyof Words['runAlerts'];

const ABOUT_AN_AGENT: AlertCode[] = ['provider_misconfigured', 'model_not_found'];

/** Tells people, once, when something needs them; and again only if it comes back after it was mended. */
export class Alerts {
  /** Saves a write after every run. */
  readonly #settledLately = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });

  constructor(private readonly services: Services) {}

  async after(claim: Claim, run: Run): Promise<void> {
    if (run.usage.cost_usd > claim.usage.cost_usd)
      await this.#warnOfBudget(claim, run.usage.cost_usd - claim.usage.cost_usd);
    const code = CODES.find((each) => each === run.error?.code);
    if (code && run.error) await this.#tellOfFailure(claim, code, run.error);
    // A run may succeed without asking the model, as when there is nothing to compact. That shows nothing.
    else if (run.status === 'succeeded' && hasAskedModel(claim, run)) await this.#settleFailures(claim);
  }

  /** Once for each month and limit: a person of their own budget, the admins of the household's. */
  async #warnOfBudget({ actor, budget: { person, tenant } }: Claim, addedUsd: number): Promise<void> {
    const isNear = (spentUsd: number, limitUsd: number): boolean => spentUsd + addedUsd >= limitUsd * NEAR_SHARE;
    const day = budgetResetDay();
    const { limit_usd: own } = person;
    if (own !== null && isNear(person.spent_usd, own)) {
      await tellOnce(this.services, actor.userId, `budget ${day} ${own}`, (words) => words.budgets.near(own, day));
    }
    if (isNear(tenant.spent_usd, tenant.limit_usd)) {
      const alertKey = `quota ${day} ${tenant.limit_usd}`;
      await tellAdminsOnce(this.services, actor.tenantId, alertKey, (words) =>
        words.budgets.householdNear(tenant.limit_usd, day),
      );
    }
  }

  async #tellOfFailure(claim: Claim, code: AlertCode, { provider_said }: Failure): Promise<void> {
    const { agent, actor } = claim;
    const text = ({ alerts, runAlerts }: Words): string =>
      [
        runAlerts[code],
        ABOUT_AN_AGENT.includes(code) && labelOf(agent),
        provider_said && alerts.providerSaid(provider_said),
      ]
        .filter(Boolean)
        .join('\n');
    this.#settledLately.clear();
    // Only its owner can run on the subscription, and only they can mend it.
    if (agent.provider === SUBSCRIPTION) await tellOnce(this.services, actor.userId, alertKeysOf(claim, code), text);
    else await tellAdminsOnce(this.services, actor.tenantId, alertKeysOf(claim, code), text);
  }

  async #settleFailures(claim: Claim): Promise<void> {
    const key = `${claim.actor.spaceId} ${claim.agent.id} ${claim.agent.provider} ${claim.agent.model}`;
    if (this.#settledLately.has(key)) return;
    this.#settledLately.set(key, true);
    await resolveAlerts(
      this.services.db,
      CODES.flatMap((code) => alertKeysOf(claim, code)),
    );
  }
}

function hasAskedModel(claim: Claim, run: Run): boolean {
  return run.iterations > claim.iterations || run.usage.output_tokens > claim.usage.output_tokens;
}

/**
 * The two names under which an alert is remembered. The wide one keeps other runs that fail for the same cause from
 * alerting too. The narrow one is settled only by a success of what failed, so a working model or agent cannot bring
 * back the alert for a broken one.
 */
function alertKeysOf({ agent, actor }: Claim, code: AlertCode): [wide: string, narrow: string] {
  const provider = `${actor.tenantId} ${agent.provider} ${code}`;
  const model = `${provider} ${agent.model}`;
  if (code === 'model_not_found') return [model, model];
  // The cause may be one of the agent's tools, and which tools it has depends on who uses it.
  if (code === 'provider_misconfigured') return [`${model} ${agent.id}`, `${model} ${agent.id} ${actor.spaceId}`];
  return [provider, model];
}

/** A private agent's name is not the admins' to read. */
function labelOf({ name, visibility, provider, model }: Agent): string {
  return `${visibility === 'private' ? '' : name} (${provider}, ${model})`.trim();
}
