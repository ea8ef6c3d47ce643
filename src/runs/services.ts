import type { Config } from '../config/config.ts';
import type { Bus } from '../db/bus.ts';
import type { Db } from '../db/database.ts';
import type { Log } from '../telemetry/log.ts';
import type { ContentRule } from './content-rule.ts';
import type { LiveRuns } from './live.ts';

/** What a node needs to create, follow and stop runs. To do so inside a transaction, replace `db`. */
export interface Services {
  config: Config;
  db: Db;
  bus: Bus;
  live: LiveRuns;
  log: Log;
  contentLevel: ContentRule;
}
