import type { Config } from '../../config/config.ts';
import type { Runtime } from '../../runs/runtime.ts';
import type { Log } from '../../telemetry/log.ts';
import { Attempt, type Engine } from './attempt.ts';
import { Bridge } from './bridge.ts';
import { SessionFiles } from './files.ts';
import { findCli } from './launch.ts';
import { ProcessFolders } from './orphans.ts';
import { Pool } from './pool.ts';

export interface ClaudeCli {
  runtime: Runtime;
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
  const engine: Engine = { config, version: installation.version, pool, bridge, files };
  log.info({ cli_version: installation.version }, 'The subscription runtime is on');
  return {
    runtime: (turn) => new Attempt(engine, turn).play(),
    async forget(sessionId) {
      await pool.vacate(sessionId);
      await files.delete(sessionId);
    },
    async close() {
      await pool.close();
      await bridge.close();
    },
  };
}
