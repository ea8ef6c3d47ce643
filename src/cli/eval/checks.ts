import { oneLine } from '../support/terminal.ts';
import type { Expectation } from './file.ts';

const LONGEST_QUOTE = 200;

/** What an agent said and did in one turn. */
export interface AgentOutput {
  output: string;
  calls: { name: string; input: unknown }[];
}

/** Describes each expectation that `actual` does not meet. An empty list is a pass. */
export function unmetExpectations(
  { text, pattern, tool, arguments: wanted }: Expectation,
  actual: AgentOutput,
): string[] {
  const output = actual.output.normalize().trim();
  const said = `the answer was "${oneLine(output, LONGEST_QUOTE)}"`;
  const found: string[] = [];
  if (text && !normalize(output).includes(normalize(text))) found.push(`expected the text "${text}", but ${said}`);
  if (pattern && !pattern.test(output)) found.push(`expected the pattern /${pattern.source}/, but ${said}`);
  if (tool && !actual.calls.some(({ name, input }) => name === tool && (!wanted || matches(input, wanted)))) {
    const made = actual.calls.map(({ name, input }) => formatCall(name, input)).join(', ') || 'no tool';
    found.push(`expected a call of ${formatCall(tool, wanted)}, but it called ${made}`);
  }
  return found;
}

/** Removes differences of case, spacing and Unicode form, but not of accents. */
function normalize(text: string): string {
  return text.normalize().toLowerCase().replace(/\s+/g, ' ').trim();
}

/** Deep equality, except that an object may have more fields than are wanted. */
function matches(actual: unknown, wanted: unknown): boolean {
  if (typeof actual === 'string' && typeof wanted === 'string') return normalize(actual) === normalize(wanted);
  if (!isObject(actual) || !isObject(wanted)) return actual === wanted;
  if (Array.isArray(wanted) && actual.length !== wanted.length) return false;
  return Object.entries(wanted).every(([key, value]) => matches(actual[key], value));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function formatCall(name: string, input: unknown): string {
  return input === undefined ? name : `${name} ${oneLine(JSON.stringify(input), LONGEST_QUOTE)}`;
}
