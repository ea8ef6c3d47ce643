import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker';
import { z } from 'zod';
import type { ToolSpec } from '../../runs/tool.ts';
import { isBlank, unknownArguments, withoutUnused } from '../arguments.ts';

export type Arguments = Record<string, unknown>;

/** Checks arguments against the server's own schema. `shown` is that schema as the model has it. */
export function argumentsFor(schema: object, shown: ToolSpec['inputSchema']): z.ZodType<Arguments> {
  const known = Object.keys(shown.properties ?? {});
  const takesAny = known.length === 0 || Boolean(shown.additionalProperties) || 'patternProperties' in shown;
  const isUnknown = (name: string): boolean => !takesAny && !known.includes(name);
  return z.record(z.string(), z.unknown()).transform((given, context) => {
    // A blank that the server takes can mean "clear this field", so only those that it would refuse are dropped.
    const filled = withoutUnused(given) as Arguments;
    const isValidFilled = !mistakesIn(filled, schema);
    const isRefused = (value: unknown, name: string): boolean =>
      isUnknown(name) || (isValidFilled && mistakesIn({ ...filled, [name]: value }, schema) !== undefined);
    const input = withoutUnused(given, (value, name) => isBlank(value) && isRefused(value, name)) as Arguments;
    const unknown = Object.keys(input).filter(isUnknown);
    const message = unknown.length > 0 ? unknownArguments(unknown, known) : mistakesIn(input, schema);
    if (message) context.addIssue({ code: 'custom', message });
    return input;
  });
}

function mistakesIn(input: Arguments, schema: object): string | undefined {
  try {
    return new CfWorkerJsonSchemaValidator({ shortcircuit: false }).getValidator(schema)(input).errorMessage;
  } catch {
    // A schema in an unknown dialect, or with a broken reference, is left for its server to enforce.
    return undefined;
  }
}

/** The texts and numbers that the model has chosen. Names and choices from the schema are the server's own words. */
export function chosenWords(input: Arguments, schema: object): string[] {
  const offered = new Set(leavesOf(schema).filter((leaf) => typeof leaf === 'string'));
  return leavesOf(input).flatMap((leaf) => (typeof leaf === 'string' && offered.has(leaf) ? [] : String(leaf)));
}

/** Every key, string and number in a JSON value. */
function leavesOf(value: unknown): (string | number)[] {
  if (typeof value === 'string' || typeof value === 'number') return [value];
  if (typeof value !== 'object' || value === null) return [];
  return (Array.isArray(value) ? value : Object.entries(value).flat()).flatMap(leavesOf);
}
