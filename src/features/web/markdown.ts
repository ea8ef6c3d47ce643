import { inWorker } from '../../platform/workers/workers.ts';
import { unreadable } from './download.ts';
import type convert from './markdown.worker.ts';

export const toMarkdown = inWorker<typeof convert>('markdown', {
  timeoutMs: 15_000,
  tooMuch: () => unreadable('The page is too large or too tangled to read. Try another source.'),
});
