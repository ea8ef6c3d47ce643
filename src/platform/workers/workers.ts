import { type ChildProcess, fork, type StdioOptions } from 'node:child_process';
import { setPriority } from 'node:os';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { HangoError } from '../errors.ts';
import { PACKAGE_ROOT } from '../package.ts';
import { Queues } from '../queues.ts';
import { WORKER_MEMORY_MB, type WorkerReply, type WorkerRequest } from './protocol.ts';

// Parsers and untrusted code run in child processes. Unlike a thread, a process can be held to a limit on all its
// memory, gives that memory back when it ends, and can crash in native code without harm to the server.

const HOST = new URL('dist/workers/host.worker.js', PACKAGE_ROOT);
const MOST_PROCESSES = 6;
/** A process is kept this long for its owner's next request, unless it has grown larger than this. */
const IDLE_MS = 30_000;
const LARGEST_IDLE_MB = 200;
/** Below the server and PostgreSQL, but not so low that a busy host starves a file until its time limit. */
const PRIORITY = 5;

const queues = new Queues();
const withinCap = pLimit(MOST_PROCESSES);
const idle = new LRUCache<string, ChildProcess>({
  max: 2,
  ttl: IDLE_MS,
  ttlAutopurge: true,
  dispose: (child, _owner, reason) => reason !== 'delete' && child.kill('SIGKILL'),
});

export interface Caller {
  /** The person whose work it is. Each has one process at a time, which nobody else uses. */
  owner: string;
  signal?: AbortSignal | undefined;
}

interface Limits<Input> {
  timeoutMs: number;
  /** The error for work that passes the limit on time or on memory. */
  tooMuch: (input: Input, limit: 'time' | 'memory') => HangoError;
}

/**
 * Gives a function that calls the default export of `NAME.worker.ts` in a worker process. Its input and output are
 * copied as by `structuredClone`, and a `HangoError` that it throws is thrown here.
 */
export function inWorker<Work extends (input: never) => unknown>(
  name: string,
  { timeoutMs, tooMuch }: Limits<Parameters<Work>[0]>,
): (input: Parameters<Work>[0], caller: Caller) => Promise<Awaited<ReturnType<Work>>> {
  return async (input, { owner, signal }): Promise<Awaited<ReturnType<Work>>> => {
    const reply = await queues.add(owner, () => withinCap(() => ask({ name, input }, owner, timeoutMs, signal)));
    if (typeof reply === 'string') throw tooMuch(input, reply);
    if ('fault' in reply) throw new Error(`the worker ${name} threw ${reply.fault}`);
    if ('refusal' in reply) throw new HangoError(reply.refusal.code, reply.refusal.message, reply.refusal.status);
    return reply.output as Awaited<ReturnType<Work>>;
  };
}

/** Resolves to the reply, or to the limit that the process has passed. */
async function ask(
  request: WorkerRequest,
  owner: string,
  timeoutMs: number,
  signal: AbortSignal | undefined,
): Promise<WorkerReply | 'time' | 'memory'> {
  signal?.throwIfAborted();
  const kept = idle.get(owner);
  idle.delete(owner);
  const child = kept?.connected ? kept : start();
  let reply: WorkerReply | 'time' | 'memory' | undefined;
  let timer: NodeJS.Timeout | undefined;
  let abort = (): void => {};
  try {
    reply = await new Promise<WorkerReply | 'time' | 'memory'>((resolve, reject) => {
      timer = setTimeout(resolve, timeoutMs, 'time');
      abort = () => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      child.once('message', resolve);
      // The watchdog, V8 and the kernel all end a process that has run out of memory with a signal.
      child.once('exit', (code) => (code ? reject(new Error(`a worker exited with ${code}`)) : resolve('memory')));
      if (child.pid) child.send(request, () => {});
      else child.once('error', reject);
    });
    return reply;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
    child.removeAllListeners('exit');
    if (typeof reply === 'object' && 'output' in reply && reply.megabytes < LARGEST_IDLE_MB) idle.set(owner, child);
    else child.kill('SIGKILL');
  }
}

/** The process gets none of the server's settings, and does not keep the server from exiting. */
function start(): ChildProcess {
  const stdio: StdioOptions = ['ignore', 'ignore', 'ignore', 'ipc'];
  // With this, V8 collects its garbage before that fills the process.
  const execArgv = [`--max-old-space-size=${WORKER_MEMORY_MB}`];
  const child = fork(HOST, { env: { TZ: 'UTC' }, execArgv, serialization: 'advanced', stdio });
  if (child.pid) setPriority(child.pid, PRIORITY);
  child.unref();
  child.channel?.unref();
  return child;
}
