import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { setPriority } from 'node:os';
import { fileURLToPath } from 'node:url';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { HangoError } from '../errors.ts';
import { PACKAGE_ROOT } from '../package.ts';
import { Queues } from '../queues.ts';
import { Channel } from './channel.ts';
import { CHANNEL_FD, WORKER_MEMORY_MB, type WorkerReply, type WorkerRequest } from './protocol.ts';

// Parsers and untrusted code run in child processes. Unlike a thread, a process can be held to a limit on all its
// memory, gives that memory back when it ends, and can crash in native code without harm to the server.

const HOST = fileURLToPath(new URL('dist/workers/host.worker.js', PACKAGE_ROOT));
const MOST_PROCESSES = 6;
/** A process is kept this long for its owner's next request, unless it has grown larger than this. */
const IDLE_MS = 30_000;
const LARGEST_IDLE_MB = 200;
/** Below the server and PostgreSQL, but not so low that a busy host starves a file until its time limit. */
const PRIORITY = 5;

interface WorkerProcess {
  child: ChildProcess;
  channel: Channel<WorkerRequest, WorkerReply>;
  /** Resolves to its exit code, which is null after a signal. */
  exited: Promise<number | null>;
}

type Limit = 'time' | 'memory';

const queues = new Queues();
const withinCap = pLimit(MOST_PROCESSES);
const idle = new LRUCache<string, WorkerProcess>({
  max: 2,
  ttl: IDLE_MS,
  ttlAutopurge: true,
  dispose: ({ child }, _owner, reason) => reason !== 'delete' && child.kill('SIGKILL'),
});

export interface Caller {
  /** The person whose work it is. Each has one process at a time, which nobody else uses. */
  owner: string;
  signal?: AbortSignal | undefined;
}

interface Limits<Input> {
  timeoutMs: number;
  /** The error for work that passes the limit on time or on memory. */
  tooMuch: (input: Input, limit: Limit) => HangoError;
}

/**
 * Gives a function that calls the default export of `NAME.worker.ts` in a worker process. Its input and output are
 * copied as by `structuredClone`, and a `HangoError` that it throws is thrown here.
 */
export function inWorker<Work extends (input: never) => unknown>(
  name: string,
  { timeoutMs, tooMuch }: Limits<Parameters<Work>[0]>,
): (input: Parameters<Work>[0], caller: Caller) => Promise<Awaited<ReturnType<Work>>> {
  return async (input, caller): Promise<Awaited<ReturnType<Work>>> => {
    const reply = await queues.add(caller.owner, () => withinCap(() => ask({ name, input }, caller, timeoutMs)));
    if (typeof reply === 'string') throw tooMuch(input, reply);
    if ('fault' in reply) throw new Error(`the worker ${name} threw ${reply.fault}`);
    if ('refusal' in reply) throw new HangoError(reply.refusal.code, reply.refusal.message, reply.refusal.status);
    return reply.output as Awaited<ReturnType<Work>>;
  };
}

/** Resolves to the reply, or to the limit that the process has passed. */
async function ask(request: WorkerRequest, { owner, signal }: Caller, timeoutMs: number): Promise<WorkerReply | Limit> {
  signal?.throwIfAborted();
  const kept = idle.get(owner);
  idle.delete(owner);
  const worker = kept && (kept.child.exitCode ?? kept.child.signalCode) === null ? kept : await start();
  const kill = (): boolean => worker.child.kill('SIGKILL');
  let isLate = false;
  const timer = setTimeout(() => (isLate = kill()), timeoutMs);
  signal?.addEventListener('abort', kill);
  try {
    signal?.throwIfAborted();
    worker.channel.send(request);
    const reply = await worker.channel.receive();
    if (!worker.child.killed && 'output' in reply && reply.megabytes < LARGEST_IDLE_MB) idle.set(owner, worker);
    else kill();
    return reply;
  } catch {
    kill();
    const code = await worker.exited;
    signal?.throwIfAborted();
    if (code) throw new Error(`a worker exited with ${code}`);
    // The watchdog, V8 and the kernel all end a process that has run out of memory with a signal.
    return isLate ? 'time' : 'memory';
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', kill);
  }
}

/** The process gets none of the server's settings, and does not keep the server from exiting. */
async function start(): Promise<WorkerProcess> {
  // With this flag, V8 collects its garbage before that fills the process.
  const child = spawn(process.execPath, [`--max-old-space-size=${WORKER_MEMORY_MB}`, HOST, String(process.pid)], {
    env: { TZ: 'UTC' },
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
  });
  const exited = new Promise<number | null>((resolve) => child.once('exit', resolve));
  await once(child, 'spawn');
  if (child.pid) setPriority(child.pid, PRIORITY);
  const socket = child.stdio[CHANNEL_FD] as Socket;
  child.unref();
  return { child, exited, channel: new Channel(socket.unref()) };
}
