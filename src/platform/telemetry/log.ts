import { type DestinationStream, type Logger, pino } from 'pino';
import { codeOf } from '../errors.ts';

export type Log = Logger;

/** JSON lines on stderr, or readable ones on a terminal. Nothing that people or models wrote belongs in a log. */
export async function createLog(level: string, destination?: DestinationStream): Promise<Log> {
  return pino({ level, base: null, serializers: { err: describeError } }, destination ?? (await standardError()));
}

async function standardError(): Promise<DestinationStream> {
  if (!process.stderr.isTTY) return process.stderr;
  const { default: pretty } = await import('pino-pretty');
  return pretty({ destination: process.stderr, singleLine: true, translateTime: 'SYS:HH:MM:ss' });
}

/** Leaves out an error's other fields, where libraries keep rows, requests and URLs. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { type: typeof error };
  const code = codeOf(error);
  // A parser's complaint quotes its input, as do PostgreSQL's data exceptions.
  const quotesInput = error instanceof SyntaxError || error.name === 'ZodError' || code?.startsWith('22');
  const frames = error.stack?.split('\n').filter((line) => line.startsWith('    at '));
  return { type: error.name, code, message: quotesInput ? undefined : error.message, stack: frames?.join('\n') };
}
