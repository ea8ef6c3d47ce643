import type { Outcome, Runtime, Turn } from '../../core/runs/runtime.ts';
import type { Services } from '../../core/runs/services.ts';
import type { Config } from '../../platform/config/config.ts';
import { throughOutage } from '../../platform/db/database.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import { withProviderFailures } from '../provider-failures.ts';
import { AccountMonitor } from './account/monitor.ts';
import { Bridge } from './bridge.ts';
import { errorCodeOf } from './failures.ts';
import { startProcessesEarly } from './process/early-start.ts';
import { findCli } from './process/launch.ts';
import { ProcessFolders } from './process/orphans.ts';
import { ProcessPool } from './process/pool.ts';
import { SessionFiles } from './process/session-files.ts';
import { readCliState, StateWriter } from './stored-sessions.ts';
import { type CliDependencies, CliTurn } from './turn/cli-turn.ts';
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
  const [installation] = await Promise.all([findCli(config), folders.stopOrphans()]);
  const bridge = await Bridge.listen(config.claudeCli.bridge);
  const pool = new ProcessPool(config, installation, files, folders);
  let stopEarlyStarts: (() => Promise<unknown>) | undefined;
  let account: AccountMonitor | undefined;
  log.info({ cli_version: installation.version }, 'The subscription runtime is on');
  return {
    serve(services) {
      account = new AccountMonitor(services, ownerId);
      const dependencies = { ...services, account, pool, bridge, files };
      stopEarlyStarts = startProcessesEarly(dependencies);
      return (turn) => pool.reserve(turn.sessionId, () => runTurn(dependencies, turn));
    },
    async forget(sessionId) {
      await pool.stopSession(sessionId);
      await files.delete(sessionId);
    },
    async close() {
      await Promise.all([stopEarlyStarts?.(), pool.close()]);
      await Promise.all([account?.writes, bridge.close()]);
    },
  };
}

/** One of hango's turns can take several of the CLI's: if the history is too long, or the provider refuses part of it. */
async function runTurn(dependencies: CliDependencies, turn: Turn): Promise<Outcome> {
  const cliState = await throughOutage(turn.signal, () => readCliState(dependencies.db, turn.sessionId));
  const state = new StateWriter(turn, dependencies.account.ownerId);
  const runtime = withProviderFailures((whole) =>
    runWithinContext(whole, (part, past) => new CliTurn(dependencies, { ...part, cliState }, state, past).execute()),
  );
  const outcome = await runtime(turn);
  const model = turn.agent.subscription?.fallback?.model;
  return model && errorCodeOf(outcome) === 'cli_usage_limit' ? { status: 'fall_back', model } : outcome;
}
