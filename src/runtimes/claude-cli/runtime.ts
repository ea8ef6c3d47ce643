import type { Outcome, Runtime, Turn } from '../../core/runs/runtime.ts';
import type { Services } from '../../core/runs/services.ts';
import type { Config } from '../../platform/config/config.ts';
import { throughOutage } from '../../platform/db/database.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import { withProviderFailures } from '../provider-failures.ts';
import { Account } from './account/monitor.ts';
import { Bridge } from './bridge.ts';
import { EarlyStarts } from './process/early-start.ts';
import { findCli } from './process/launch.ts';
import { ProcessFolders } from './process/orphans.ts';
import { Pool } from './process/pool.ts';
import { SessionFiles } from './process/session-files.ts';
import { readCliState, StateWriter } from './stored-sessions.ts';
import { Attempt, type Engine } from './turn/cli-turn.ts';
import { runWithinContext } from './turn/overflow.ts';

export interface ClaudeCli {
  /** Gives the runtime, and from now on starts processes ahead of likely runs. The owner must exist by now. */
  serve(services: Services): Runtime;
  /** Stops the session's process, and deletes its work folder, temporary files, transcripts and MCP logs. */
  forget(sessionId: string): Promise<void>;
  /** Stops every process, then the bridge. */
  close(): Promise<void>;
}

/** Throws `invalid_settings`, with the remedy, when the CLI is missing or too old. */
export async function startClaudeCli(config: Config, log: Log, ownerId: string): Promise<ClaudeCli> {
  const files = new SessionFiles(config);
  const folders = new ProcessFolders(config.claudeCli.workDir);
  await files.prepare();
  const [installation] = await Promise.all([findCli(config), folders.sweep()]);
  const bridge = await Bridge.listen(config.claudeCli.bridge);
  const pool = new Pool(config, installation, files, folders);
  let early: EarlyStarts | undefined;
  let account: Account | undefined;
  log.info({ cli_version: installation.version }, 'The subscription runtime is on');
  return {
    serve(services) {
      account = new Account(services, ownerId);
      const engine: Engine = {
        config,
        db: services.db,
        log,
        version: installation.version,
        account,
        pool,
        bridge,
        files,
      };
      early = new EarlyStarts(engine);
      services.bus.on('session', (id) => early?.expect(id));
      early.afterRestart();
      return (turn) => pool.during(turn.sessionId, () => runTurn(engine, turn));
    },
    async forget(sessionId) {
      await pool.vacate(sessionId);
      await files.delete(sessionId);
    },
    async close() {
      await Promise.all([early?.close(), pool.close()]);
      await Promise.all([account?.stored(), bridge.close()]);
    },
  };
}

async function runTurn(engine: Engine, turn: Turn): Promise<Outcome> {
  const cliState = await throughOutage(turn.signal, () => readCliState(engine.db, turn.sessionId));
  const state = new StateWriter(turn, engine.account.ownerId);
  const runtime = withProviderFailures((whole) =>
    runWithinContext(whole, (part, past) => new Attempt(engine, { ...part, cliState }, state, past).play()),
  );
  const outcome = await runtime(turn);
  const fallback = turn.agent.subscription?.fallback;
  const isAtLimit = outcome.status === 'failed' && outcome.error.code === 'cli_usage_limit';
  return isAtLimit && fallback ? { status: 'fall_back', model: fallback.model } : outcome;
}
