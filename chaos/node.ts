import { setTimeout as sleep } from 'node:timers/promises';
import type { Program } from '../test/support/server-process.ts';

/** A start fails while PostgreSQL is away, and is tried again as a service manager would. */
const START_TRIES = 8;
const DRAIN_PATIENCE_MS = 25_000;

/** One of the rig's nodes, through all its restarts. */
export class Node {
  /** Undefined while no process listens. */
  url: string | undefined;
  /** Exits that nobody asked for, and drains that did not end well. */
  readonly mishaps: string[] = [];
  readonly #lives: Program[] = [];

  constructor(private readonly spawn: () => Program) {}

  get pid(): number {
    return this.#program.pid;
  }

  /** The messages of the errors that its processes logged. */
  get errors(): string[] {
    const lines = this.#lives.flatMap((life) => (life.stdout() + life.stderr()).split('\n').slice(0, -1));
    return lines
      .filter((line) => line.startsWith('{"level"'))
      .map((line) => JSON.parse(line))
      .map(({ msg, err }) => `${msg} (${err?.stack?.slice(0, 300)})`);
  }

  get #program(): Program {
    return this.#lives[this.#lives.length - 1];
  }

  async start(triesLeft: number = START_TRIES): Promise<void> {
    const program = this.spawn();
    this.#lives.push(program);
    try {
      [, this.url] = await program.line(/^ready (\S+)/);
    } catch (error) {
      if (triesLeft === 1) throw error;
      return this.start(triesLeft - 1);
    }
    void program.exited.then(({ code, signal, stderr }) => {
      if (this.#program !== program || !this.url) return;
      this.url = undefined;
      this.mishaps.push(`a node ended by itself with ${signal ?? code}: ${stderr.slice(-600)}`);
    });
  }

  async kill(): Promise<void> {
    this.url = undefined;
    await this.#program.kill();
  }

  async freeze(ms: number): Promise<void> {
    void this.#program.stop('SIGSTOP');
    await sleep(ms);
    void this.#program.stop('SIGCONT');
  }

  async drain(): Promise<void> {
    this.url = undefined;
    const overdue = setTimeout(() => void this.kill(), DRAIN_PATIENCE_MS);
    const { code, signal, stderr } = await this.#program.stop();
    clearTimeout(overdue);
    if (code !== 0) this.mishaps.push(`a drain ended with ${signal ?? code}: ${stderr.slice(-600)}`);
  }
}
