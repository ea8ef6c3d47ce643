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

interface Slot {
  cli: CliProcess;
  /** Settles once the process has ended and its folder is removed. */
  gone: Promise<void>;
  idle?: { key: string; timer: NodeJS.Timeout };
  stopping?: true;
}

/** At most one process for each session, kept between its runs. */
export class Pool {
  /** By session, the longest idle first. */
  readonly #slots = new Map<string, Slot>();
  readonly #killed = new Set<string>();
  /** The sessions in which an attempt is under way, and those whose process is being started ahead of one. */
  readonly #playing: string[] = [];
  readonly #starting = new Map<string, Promise<unknown>>();
  #closed = false;

  constructor(
    private readonly config: Config,
    private readonly installation: Installation,
    private readonly files: SessionFiles,
    private readonly folders: ProcessFolders,
  ) {}

  /** Runs an attempt. It finds the process that was being started ahead of it, and no other is started meanwhile. */
  async during<T>(sessionId: string, attempt: () => Promise<T>): Promise<T> {
    this.#playing.push(sessionId);
    try {
      await this.#starting.get(sessionId);
      return await attempt();
    } finally {
      this.#playing.splice(this.#playing.indexOf(sessionId), 1);
    }
  }

  /** Calls `start`, unless the session has a process or is about to. */
  async startAhead<T>(sessionId: string, start: () => Promise<T>): Promise<T | undefined> {
    if (this.#playing.includes(sessionId) || this.#starting.has(sessionId) || this.#slots.has(sessionId))
      return undefined;
    const started = start().finally(() => this.#starting.delete(sessionId));
    this.#starting.set(sessionId, Promise.allSettled([started]));
    return started;
  }

  /** Stops the session's process, unless a run is using it. */
  async stopUnused(sessionId: string): Promise<void> {
    const slot = this.#slots.get(sessionId);
    if (slot?.idle || slot?.stopping) await stop(slot);
  }

  /** The session's idle process, if it was kept under this key. */
  take(sessionId: string, key: string): CliProcess | undefined {
    const slot = this.#slots.get(sessionId);
    if (slot?.idle?.key !== key) return undefined;
    wake(slot);
    return slot.cli;
  }

  /** Leaves the session without a process, orphans included. */
  async vacate(sessionId: string): Promise<void> {
    const slot = this.#slots.get(sessionId);
    if (slot) await stop(slot);
    await this.folders.clearSession(sessionId);
  }

  /** Whether a process on this CLI session got SIGKILL, which can cost the end of its transcript. */
  wasKilled(cliSessionId: string): boolean {
    return this.#killed.has(cliSessionId);
  }

  /** Call `vacate` first, and `release` afterwards. */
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
      wake(slot);
      if (signal === 'SIGKILL') this.#killed.add(launch.cliSessionId);
      await Promise.allSettled([recorded]);
      await remove(folder).catch((err: unknown) => log.warn({ err }, 'Could not remove the files of a process'));
      if (this.#slots.get(sessionId) === slot) this.#slots.delete(sessionId);
    });
    const slot: Slot = { cli, gone };
    this.#slots.set(sessionId, slot);
    await recorded.catch(async (error: unknown) => {
      await stop(slot);
      throw error;
    });
    return cli;
  }

  /** Keeps the process for a later `take` with the same key; with null, stops it. Waits for nothing. */
  release(sessionId: string, cli: CliProcess, key: string | null): void {
    const slot = this.#slots.get(sessionId);
    if (slot?.cli !== cli || cli.exit) return;
    const { idleMs } = this.config.claudeCli;
    if (key === null || idleMs === 0) return retire(slot);
    slot.idle = { key, timer: setTimeout(retire, idleMs, slot) };
    this.#slots.delete(sessionId);
    this.#slots.set(sessionId, slot);
    const idle = [...this.#slots.values()].filter((each) => each.idle);
    idle.slice(0, -MAX_IDLE).forEach(retire);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#slots.values()].map(stop));
  }
}

function wake(slot: Slot): void {
  clearTimeout(slot.idle?.timer);
  slot.idle = undefined;
}

async function stop(slot: Slot): Promise<void> {
  wake(slot);
  slot.stopping = true;
  await slot.cli.stop();
  await slot.gone;
}

function retire(slot: Slot): void {
  stop(slot).catch((err: unknown) => slot.cli.log.error({ err }, 'Could not stop Claude Code'));
}
