import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../../../platform/config/config.ts';
import type { Log } from '../../../platform/telemetry/log.ts';
import { CliProcess } from './cli-process.ts';
import { appendedPrompt, type Installation, type Launch, launchArguments } from './launch.ts';
import type { ProcessFolders } from './orphans.ts';
import { remove, type SessionFiles } from './session-files.ts';

/** An idle process holds about 140 MB. */
const MAX_IDLE = 3;

interface Entry {
  cli: CliProcess;
  /** Settles once the process has ended and its folder is removed. */
  gone: Promise<void>;
  idle?: { key: string; timer: NodeJS.Timeout };
}

/** At most one process for each session, kept between its runs. */
export class ProcessPool {
  /** By session, the longest idle first. */
  readonly #entries = new Map<string, Entry>();
  /** The CLI sessions whose process got SIGKILL, which can cost the end of a transcript. */
  readonly killed = new Set<string>();
  /** The sessions in which a turn is under way. One is listed twice if an attempt that lost its run is still stopping. */
  readonly #reserved: string[] = [];
  /** By session: the early starts that are under way. */
  readonly #starting = new Map<string, Promise<unknown>>();
  #closed = false;

  constructor(
    private readonly config: Config,
    readonly installation: Installation,
    private readonly files: SessionFiles,
    private readonly folders: ProcessFolders,
  ) {}

  /** Runs a turn. It first waits for the session's early start, if one is under way, and no other begins meanwhile. */
  async reserve<T>(sessionId: string, turn: () => Promise<T>): Promise<T> {
    this.#reserved.push(sessionId);
    try {
      await this.#starting.get(sessionId);
      return await turn();
    } finally {
      this.#reserved.splice(this.#reserved.indexOf(sessionId), 1);
    }
  }

  /** CallTracker `start`, unless the session has a process or is about to. */
  async startEarly<T>(sessionId: string, start: () => Promise<T>): Promise<T | undefined> {
    if (this.#reserved.includes(sessionId) || this.#starting.has(sessionId) || this.#entries.has(sessionId))
      return undefined;
    const started = start().finally(() => this.#starting.delete(sessionId));
    this.#starting.set(sessionId, Promise.allSettled([started]));
    return started;
  }

  /** Stops the session's process, unless a run is using it. */
  async stopUnused(sessionId: string): Promise<void> {
    const entry = this.#entries.get(sessionId);
    if (entry?.idle || entry?.cli.stopping) await stop(entry);
  }

  /** The session's idle process, if it was kept under this key. */
  take(sessionId: string, key: string): CliProcess | undefined {
    const entry = this.#entries.get(sessionId);
    if (entry?.idle?.key !== key) return undefined;
    clearIdle(entry);
    return entry.cli;
  }

  /** Leaves the session without a process, orphans included. */
  async stopSession(sessionId: string): Promise<void> {
    const entry = this.#entries.get(sessionId);
    if (entry) await stop(entry);
    await this.folders.clearSession(sessionId);
  }

  async isTranscriptWhole(sessionId: string, cliSessionId: string): Promise<boolean> {
    return !this.killed.has(cliSessionId) && !(await this.files.isTranscriptCut(sessionId, cliSessionId));
  }

  /** Call `stopSession` first, and `release` afterwards. */
  async launch(sessionId: string, launch: Launch, log: Log): Promise<CliProcess> {
    const [cwd, folder] = await Promise.all([this.files.workFolder(sessionId), this.folders.create(sessionId)]);
    const promptFile = join(folder, 'system-prompt');
    const tempFolder = join(folder, 'tmp');
    await Promise.all([writeFile(promptFile, appendedPrompt(launch), { mode: 0o600 }), mkdir(tempFolder, 0o700)]);
    if (this.#closed) {
      await remove(folder);
      throw new Error('The subscription runtime is closed.');
    }

    const { command, env } = this.installation;
    const args = launchArguments(launch, promptFile, this.config.runs.maxIterations);
    const cli = new CliProcess([...command, ...args], { cwd, env: { ...env, TMPDIR: tempFolder } }, log);
    const recorded = cli.id.then((id) => id && this.folders.record(folder, id));
    const gone = cli.exited.then(async ({ signal }) => {
      clearIdle(entry);
      if (signal === 'SIGKILL') this.killed.add(launch.cliSessionId);
      await Promise.allSettled([recorded]);
      await remove(folder).catch((err: unknown) => log.warn({ err }, 'Could not remove the files of a process'));
      if (this.#entries.get(sessionId) === entry) this.#entries.delete(sessionId);
    });
    const entry: Entry = { cli, gone };
    this.#entries.set(sessionId, entry);
    await recorded.catch(async (error: unknown) => {
      await stop(entry);
      throw error;
    });
    return cli;
  }

  /** Keeps the process for a later `take` with the same key; with null, stops it. Waits for nothing. */
  release(sessionId: string, cli: CliProcess, key: string | null): void {
    cli.listener = undefined;
    const entry = this.#entries.get(sessionId);
    if (entry?.cli !== cli || cli.exit) return;
    const { idleMs } = this.config.claudeCli;
    if (key === null || idleMs === 0) return stopInBackground(entry);
    entry.idle = { key, timer: setTimeout(stopInBackground, idleMs, entry) };
    this.#entries.delete(sessionId);
    this.#entries.set(sessionId, entry);
    const idle = [...this.#entries.values()].filter((each) => each.idle);
    idle.slice(0, -MAX_IDLE).forEach(stopInBackground);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#entries.values()].map(stop));
  }
}

function clearIdle(entry: Entry): void {
  clearTimeout(entry.idle?.timer);
  entry.idle = undefined;
}

async function stop(entry: Entry): Promise<void> {
  clearIdle(entry);
  await entry.cli.stop();
  await entry.gone;
}

function stopInBackground(entry: Entry): void {
  stop(entry).catch((err: unknown) => entry.cli.log.error({ err }, 'Could not stop Claude Code'));
}
