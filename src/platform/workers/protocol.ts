import type { Failure } from '../errors.ts';

/** A worker process is killed when it holds more than this. A phone's HEIC photo of 48 megapixels needs 740. */
export const WORKER_MEMORY_MB = 850;

/** Not standard output, to which libraries print. */
export const CHANNEL_FD = 3;

/** `name` is that of a file `NAME.worker.ts`, whose default export is called with `input`. */
export interface WorkerRequest {
  name: string;
  input: unknown;
}

type Outcome = { output: unknown } | { refusal: Failure & { status: number } } | { fault: string };

/** `megabytes` is what the process holds now that the work is done. */
export type WorkerReply = Outcome & { megabytes: number };
