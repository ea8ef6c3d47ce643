import type { Check } from '../platform/finding.ts';
import type { Job } from '../platform/jobs.ts';
import type { Api } from './api.ts';
import type { Command } from './chat/commands/command.ts';
import type { Hooks, Services } from './runs/services.ts';
import type { ToolServer } from './tools/catalog.ts';
import type { Tool } from './tools/tool.ts';

/** All that one feature adds to hango. Each part is optional. `app/features.ts` lists the features. */
export interface Feature extends Hooks {
  tools?(services: Services): Tool[];
  /** Outside servers that have tools. They are stopped with the node. */
  startToolServers?(services: Services): Promise<ToolServer[]>;
  /** Adds routes under /v1, where each request has an `actor`. */
  routes?(api: Api, services: Services): void;
  commands?: Command[];
  /** Lines of `hango doctor`, by name. A thrown `HangoError` is a failed one. */
  checks?: Record<string, Check>;
  /** Every node runs them, so each must be safe to run on several at once. */
  jobs?(services: Services): Job[];
}
