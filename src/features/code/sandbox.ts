import { HangoError } from '../../platform/errors.ts';
import { inWorker } from '../../platform/workers/workers.ts';
import type run from './run-code.worker.ts';

/** For the tool's description. Every request pays for it. */
export const SANDBOX_GUIDE =
  'Plain JavaScript in UTC, for up to 10 s: no modules, network, timers or Intl. Print results with console.log. ' +
  '`files` holds the files named, in order, as {name, text, rows, sheets: [{name, rows}]}; a row is an array of ' +
  'strings, numbers and null (empty), headings included. saveFile(name, textOrRows) stores a file for file_send, converted as by file_create.';

/**
 * Runs a model's JavaScript on `files`. Code that fails or passes a cap gives a result with `isError`, and saves
 * nothing. A file that cannot be read throws, as do the limits of the process, which also cover reading and saving.
 */
export const runCode = inWorker<typeof run>('run-code', {
  timeoutMs: 30_000,
  tooMuch: (_input, limit) =>
    new HangoError('too_large', `The code and its files took too much ${limit}. Read or save fewer or smaller files.`),
});
