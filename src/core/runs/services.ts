import type { Config } from '../../platform/config/config.ts';
import type { Bus } from '../../platform/db/bus.ts';
import type { Db } from '../../platform/db/database.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import type { Actor } from '../accounts/actor.ts';
import type { Block, Message } from '../sessions/message.ts';
import type { ContentRule } from './reports/content-rule.ts';
import { LiveRuns } from './stream/live.ts';

/** What a node's parts share. To work inside a transaction, replace `db`. */
export interface Services {
  config: Config;
  db: Db;
  bus: Bus;
  live: LiveRuns;
  log: Log;
  contentLevel: ContentRule;
  hooks: readonly Hooks[];
}

/** Until someone sets `contentLevel`, traces get no content. */
export function servicesOf<Parts extends Omit<Services, 'live' | 'contentLevel'>>(parts: Parts): Parts & Services {
  return { ...parts, live: new LiveRuns(), contentLevel: () => 'none' };
}

/** The points at which the core calls a feature or a runtime. All but `beforeTurn` run inside the core's transaction. */
export interface Hooks {
  /** Gives blocks to put before a run's input. It may be called again after an outage, so it must only read. */
  beforeTurn?(db: Db, turn: TurnStart): Promise<Block[]>;
  /** These messages are leaving a session's history. A throw cancels the rewind. */
  onRewind?(services: Services, sessionId: string, messageIds: string[]): Promise<void>;
  /** Before the person's row is deleted. Rows with a cascading foreign key to it need no hook. */
  onRemovePerson?(db: Db, userId: string): Promise<void>;
  /** A backup has been loaded and migrated. Whatever was unfinished in it may have happened since. */
  onRestore?(db: Db): Promise<void>;
}

export interface TurnStart {
  actor: Actor;
  /** The run's input. */
  text: string;
  history: readonly Message[];
}
