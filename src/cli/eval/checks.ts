import { oneLine } from '../support/terminal.ts';
import type { Expectation } from './file.ts';

const LONGEST_QUOTE = 200;

/** What an agent said and did in one turn. */
export interface Reply {
  output: string;
  calls: { name: string; input: unknown }[];
}

/** Why `reply` falls short; empty if it passes. */
export function shortcomings({ text, pattern, tool, arguments: wanted }: Expectation, reply: Reply): string[] {
  const output = reply.output.normalize().trim();
  const said = `the answer was "${oneLine(output, LONGEST_QUOTE)}"`;
  const found: string[] = [];
  if (text && !plain(output).includes(plain(text))) found.push(`expected the text "${text}", but ${said}`);
  if (pattern && !pattern.test(output)) found.push(`expected the pattern /${pattern.source}/, but ${said}`);
  if (tool && !reply.calls.some(({ name, input }) => name === tool && (!wanted || holds(input, wanted)))) {
    const made = reply.calls.map(({ name, input }) => showCall(name, input)).join(', ') || 'no tool';
    found.push(`expected a call of ${showCall(tool, wanted)}, but it called ${made}`);
  }
  return found;
}

/** Without differences of case, spacing or Unicode form. Accents count. */
function plain(text: string): string {
  return text.normalize().toLowerCase().replace(/\s+/g, ' ').trim();
}

/** Equal, except that an object may have more fields than are wanted. */
function holds(actual: unknown, wanted: unknown): boolean {
  if (typeof actual === 'string' && typeof wanted === 'string') return plain(actual) === plain(wanted);
  if (!isObject(actual) || !isObject(wanted)) return actual === wanted;
  if (Array.isArray(wanted) && actual.length !== wanted.length) return false;
  return Object.entries(wanted).every(([key, value]) => holds(actual[key], value));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function showCall(name: string, input: unknown): string {
  return input === undefined ? name : `${name} ${oneLine(JSON.stringify(input), LONGEST_QUOTE)}`;
}
