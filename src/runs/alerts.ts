import { LRUCache } from 'lru-cache';
import type { Words } from '../deliveries/catalog/index.ts';
import { settleMatters, tellAdminsOnce } from '../deliveries/outbox.ts';
import type { Claim } from './claim.ts';
import type { Run } from './run.ts';
import type { Services } from './services.ts';

/** The failures that only an admin can mend. A run that succeeds on the same provider shows that they are mended. */
const CODES = [
  'provider_not_configured',
  'provider_auth_failed',
  'provider_no_credit',
  'cli_not_signed_in',
] as const satisfies (keyof Words['alerts'])[];

/** Tells the admins, once, when something needs them; and again only if it comes back after it was mended. */
export class Alerts {
  /** Saves a write after every run. */
  readonly #settledLately = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });

  constructor(private readonly services: Services) {}

  async after({ agent, actor: { tenantId } }: Claim, run: Run): Promise<void> {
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
