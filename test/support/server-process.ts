import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeClaudeWrapper } from './claude-wrapper.ts';
import type { Env } from './hango.ts';
import { scratchDir } from './postgres.ts';

export type Program = ReturnType<typeof spawnNode>;
export type Server = Awaited<ReturnType<typeof startServer>>;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));
/** The arguments that let `node` run TypeScript, from any folder. */
export const TSX = ['--import', createRequire(import.meta.url).resolve('tsx')];

const running = new Set<() => Promise<Exit>>();

/** Runs `node ...args` with exactly `env`. By default the folder is an empty one, so no `.env` is read. */
export function spawnNode(args: string[], env: Env, cwd = scratchDir()) {
  const child = spawn(process.execPath, args, { env, cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  const output = { stdout: '', stderr: '' };
  const changes = new EventEmitter().setMaxListeners(0);
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      output[name] += text;
      changes.emit('change');
    });
  }
  let exit: Exit | undefined;
  const exited = once(child, 'close').then(([code, signal]): Exit => {
    exit = { code, signal, ...output };
    running.delete(stop);
    changes.emit('change');
    return exit;
  });
  function stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Exit> {
    child.kill(signal);
    return exited;
  }
  running.add(stop);

  return {
    pid: child.pid as number,
    stdout: () => output.stdout,
    stderr: () => output.stderr,
    /** The match in the first whole line, past or future, of either stream; throws if the process ends without one. */
    async line(pattern: RegExp): Promise<RegExpMatchArray> {
      for (;;) {
        for (const line of Object.values(output).flatMap((text) => text.split('\n').slice(0, -1))) {
          const match = line.match(pattern);
          if (match) return match;
        }
        if (exit) throw new Error(`ended (${exit.signal ?? exit.code}) without printing ${pattern}:\n${exit.stderr}`);
        await once(changes, 'change');
      }
    },
    stop,
    kill: () => stop('SIGKILL'),
    /** Resolves once the process has ended and all its output is read. */
    exited,
  };
}

/** Any subcommand of the built `hango`, just started. */
export function spawnHango(args: string[], env: Env, cwd?: string): Program {
  return spawnNode([MAIN, ...args], env, cwd);
}

/** Any subcommand of the built `hango`, to its end. */
export function runHango(args: string[], env: Env, cwd?: string): Promise<Exit> {
  return spawnHango(args, env, cwd).exited;
}

/** The built `hango serve`, once it has printed its address. */
export async function startServer(env: Env, cwd?: string) {
  const program = spawnHango(['serve'], env, cwd);
  const [, url] = await program.line(/^hango is listening on (\S+)/);
  return { ...program, url };
}

/** Stops whatever was spawned here and still runs, also what starts meanwhile. */
export async function stopAll(): Promise<void> {
  while (running.size > 0) await Promise.all([...running].map((stop) => stop()));
}

/** A clean environment for a hango on its own private cluster, with both runtimes pointed at a scripted model. */
export function privateInstall(modelUrl: string) {
  const dir = scratchDir();
  const claude = writeClaudeWrapper(dir, modelUrl);
  const env = {
    PATH: process.env.PATH,
    HOME: claude.home,
    TMPDIR: process.env.TMPDIR,
    HANGO_ADDR: '127.0.0.1:0',
    HANGO_DATA_DIR: join(dir, 'data'),
    ANTHROPIC_API_KEY: 'dummy-anthropic-key-0123456789',
    ANTHROPIC_BASE_URL: modelUrl,
    HANGO_CLAUDE_CLI_ENABLED: 'true',
    HANGO_CLAUDE_CLI_OWNER_USER_ID: randomUUID(),
    HANGO_CLAUDE_CLI_PATH: claude.path,
  };
  return { claude, env };
}

/** The admin key that a first start shows. */
export async function printedKey(server: Program): Promise<string> {
  return (await server.line(/export HANGO_KEY=(\S+)/))[1];
}
