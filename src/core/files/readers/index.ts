import { inWorker } from '../../../platform/workers/workers.ts';
import type renderPage from './pdf-page.worker.ts';
import type read from './read.worker.ts';
import { tooComplex } from './refusals.ts';

// What the server calls. The parsers themselves are loaded only in worker processes.

const TIMEOUT_MS = 30_000;

export const readUpload = inWorker<typeof read>('read', {
  timeoutMs: TIMEOUT_MS,
  tooMuch: ({ name }, limit) =>
    tooComplex(name, `takes too much ${limit} to read. Send a smaller copy, or only the part that matters.`),
});

export const renderPdfPage = inWorker<typeof renderPage>('pdf-page', {
  timeoutMs: TIMEOUT_MS,
  tooMuch: ({ name = 'The PDF' }, limit) =>
    tooComplex(name, `has a page that takes too much ${limit} to draw. Send a screenshot of that page.`),
});
