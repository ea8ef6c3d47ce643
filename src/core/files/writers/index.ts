import { inWorker } from '../../../platform/workers/workers.ts';
import { unwritable } from './content.ts';
import type write from './write.worker.ts';

/** Makes a file of the type that its name ends in. A refusal tells the model what to change. */
export const makeFile = inWorker<typeof write>('write', {
  timeoutMs: 30_000,
  tooMuch: (_input, limit) => unwritable(`Making the file takes too much ${limit}. Make it smaller or simpler.`),
});
