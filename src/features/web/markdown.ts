import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { convert } from './convert.ts';
import { unreadable, type WebPage } from './download.ts';

const TIMEOUT_MS = 15_000;
const HEAP_MB = 256;

const PROGRAM = `
  const { parentPort, workerData: { from, html, url } } = require('node:worker_threads');
  parentPort.postMessage((${convert.toString()})(require('node:module').createRequire(from), html, url));`;

/** Each person's last conversion. Their pages are converted one at a time, which bounds memory and delays nobody else. */
const queues = new Map<string, Promise<unknown>>();

/** Converts in a thread of its own, so that no page can stall the server or use up its memory. */
export function toMarkdown(page: WebPage, userId: string, signal: AbortSignal): Promise<string> {
  const markdown = (queues.get(userId) ?? Promise.resolve()).then(() => convertInThread(page, signal));
  const leave = (): boolean => queues.get(userId) === end && queues.delete(userId);
  const end: Promise<boolean> = markdown.then(leave, leave);
  queues.set(userId, end);
  return markdown;
}

async function convertInThread({ text, url }: WebPage, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  const worker = new Worker(PROGRAM, {
    eval: true,
    env: {},
    execArgv: [],
    workerData: { from: import.meta.url, html: text, url },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  // An error that comes after the wait has ended would otherwise be thrown in this thread.
  worker.on('error', () => {});
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), TIMEOUT_MS);
  try {
    const [markdown] = (await once(worker, 'message', { signal: AbortSignal.any([signal, late.signal]) })) as [string];
    return markdown;
  } catch {
    signal.throwIfAborted();
    throw unreadable('The page is too large or too tangled to read. Try another source.');
  } finally {
    clearTimeout(timer);
    await worker.terminate();
  }
}
