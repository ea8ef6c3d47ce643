import type { Config } from '../../platform/config/config.ts';
import type { Bus } from '../../platform/db/bus.ts';
import type { Db } from '../../platform/db/database.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import type { ContentRule } from './reports/content-rule.ts';
import type { LiveRuns } from './stream/live.ts';

/** What a node needs to create, follow and stop runs. To do so inside a transaction, replace `db`. */
export interface Services {
  config: Config;
  db: Db;
  bus: Bus;
  live: LiveRuns;
  log: Log;
  contentLevel: ContentRule;
}
