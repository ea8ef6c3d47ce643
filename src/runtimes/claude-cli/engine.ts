import type { Config } from '../../platform/config/config.ts';
import type { Runtime } from '../../core/runs/runtime.ts';
import type { Services } from '../../core/runs/services.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import { withProviderFailures } from '../provider-failures.ts';
import { Account } from './account.ts';
import { Attempt, type Engine } from './attempt.ts';
import { Bridge } from './bridge.ts';
import { EarlyStarts } from './early-start.ts';
import { SessionFiles } from './files.ts';
import { findCli } from './launch.ts';
import { ProcessFolders } from './orphans.ts';
import { runWithinContext } from './overflow.ts';
import { Pool } from './pool.ts';

export interface ClaudeCli {
  /** Gives the runtime, and from now on starts processes ahead of likely runs. The owner must exist by now. */
  serve(services: Services, ownerId: string): Runtime;
  /** Stops the session's process, and deletes its work folder, temporary files, transcripts and MCP logs. */
  forget(sessionId: string): Promise<void>;
  /** Stops every process, then the bridge. */
  close(): Promise<void>;
}

/** Throws `invalid_settings`, with the remedy, when the CLI is missing or too old. */
export async function startClaudeCli(config: Config, log: Log): Promise<ClaudeCli> {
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
    serve(services, ownerId) {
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
      const runtime = withProviderFailures((turn) =>
        runWithinContext(turn, (each, past) => new Attempt(engine, each, past).play()),
      );
      return (turn) => pool.during(turn.sessionId, () => runtime(turn));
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
