import { Socket } from 'node:net';
import { Worker } from 'node:worker_threads';
import { HangoError } from '../errors.ts';
import { Channel } from './channel.ts';
import { CHANNEL_FD, WORKER_MEMORY_MB, type WorkerReply, type WorkerRequest } from './protocol.ts';

// The program of a worker process. It does what the server asks of it, one request at a time.

/** The server may be gone before this process has started, so it is told whose child it is. */
const SERVER_PID = Number(process.argv[2]);

/**
 * V8's own limit leaves out buffers, WebAssembly and native code, so the whole process is measured. This runs in a
 * thread, since the main one may be stuck in a loop. It also ends a process whose server has been killed.
 */
const WATCHDOG = `setInterval(() => {
  if (process.memoryUsage.rss() > ${WORKER_MEMORY_MB}e6 || process.ppid !== ${SERVER_PID}) process.kill(process.pid, 'SIGKILL');
}, 10)`;
new Worker(WATCHDOG, { eval: true }).unref();

async function work(name: string, input: unknown): Promise<unknown> {
  const url = new URL(`${name}.worker.js`, import.meta.url);
  const module = (await import(url.href)) as { default: (input: unknown) => unknown };
  return module.default(input);
}

function describe(error: unknown): { refusal: HangoError } | { fault: string } {
  if (error instanceof HangoError) {
    const { name, code, message, status } = error;
    return { refusal: { name, code, message, status } };
  }
  // A fault is logged, and its message may quote a person's file, so only its kind and place are passed on.
  const { name, stack = '' } = error instanceof Error ? error : new Error();
  return { fault: [name, ...(stack.match(/^ +at .*:\d+\)?$/gm) ?? [])].join('\n') };
}

// Ctrl-C and a service manager signal every process at once, while the server may still need this one to drain.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});

async function answerNext(channel: Channel<WorkerReply, WorkerRequest>): Promise<void> {
  const { name, input } = await channel.receive().catch(() => process.exit());
  const outcome = await work(name, input).then((output) => ({ output }), describe);
  channel.send({ ...outcome, megabytes: process.memoryUsage.rss() / 1e6 });
}

const channel = new Channel<WorkerReply, WorkerRequest>(new Socket({ fd: CHANNEL_FD }));
for (;;) await answerNext(channel);
