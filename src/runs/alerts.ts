import type { Words } from '../deliveries/catalog/index.ts';
import { settleMatters, tellAdminsOnce } from '../deliveries/outbox.ts';
import type { Claim } from './claim.ts';
import type { Lane, Run } from './run.ts';
import type { Services } from './services.ts';

/** The failures that only an admin can mend. A run that succeeds in the lane shows that they are mended. */
const MATTERS: Record<Lane, (keyof Words['alerts'])[]> = {
  main: ['provider_not_configured', 'provider_auth_failed', 'provider_no_credit'],
  claude_cli: ['cli_not_signed_in'],
};
const SETTLE_EVERY_MS = 60_000;

/** Tells the admins, once, when something needs them; and again only if it comes back after it was mended. */
export class Alerts {
  readonly #settledAt: Record<Lane, number> = { main: 0, claude_cli: 0 };

  constructor(private readonly services: Services) {}

  async after({ lane, actor }: Claim, run: Run): Promise<void> {
    const matter = MATTERS[lane].find((code) => code === run.error?.code);
    if (matter) {
      this.#settledAt[lane] = 0;
      await tellAdminsOnce(this.services, actor.tenantId, matter, (words) => words.alerts[matter]);
    } else if (run.status === 'succeeded' && Date.now() - this.#settledAt[lane] > SETTLE_EVERY_MS) {
      this.#settledAt[lane] = Date.now();
      await settleMatters(this.services.db, MATTERS[lane]);
    }
  }
}
