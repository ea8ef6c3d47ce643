import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker';
import type { z } from 'zod';
import { isBlank, unknownArguments, withoutUnused } from '../../core/tools/arguments.ts';
import type { ToolSpec } from '../../core/tools/tool.ts';
import { type JsonObject, jsonObject } from './schema.ts';

/** Checks arguments against the server's own schema. `shown` is the simplified one that the model was given. */
export function argumentsFor(schema: object, shown: ToolSpec['inputSchema']): z.ZodType<JsonObject> {
  const known = Object.keys(shown.properties ?? {});
  const takesAny = known.length === 0 || Boolean(shown.additionalProperties) || 'patternProperties' in shown;
  const isUnknown = (name: string): boolean => !takesAny && !known.includes(name);
  return jsonObject.transform((given, context) => {
    const named = withoutUnused(given, (value, name) => isBlank(value) && isUnknown(name)) as JsonObject;
    const input = withoutRefusedBlanks(named, schema);
    const unknown = Object.keys(input).filter(isUnknown);
    const message = unknown.length > 0 ? unknownArguments(unknown, known) : validationErrors(input, schema);
    if (message) context.addIssue({ code: 'custom', message });
    return input;
  });
}

/**
 * Models fill optional arguments with blank values. A blank that the schema allows can mean "clear this field", so
 * only those that add a validation error are dropped.
 */
function withoutRefusedBlanks(given: JsonObject, schema: object): JsonObject {
  const input = structuredClone(given);
  const blanks = blanksIn(input);
  const errorsLength = (): number => validationErrors(input, schema)?.length ?? 0;
  for (const { holder, name } of blanks) delete holder[name];
  for (const { holder, name, value } of blanks) {
    const without = errorsLength();
    holder[name] = value;
    if (errorsLength() > without) delete holder[name];
  }
  return input;
}

/** The blank properties at every depth, each with the object that holds it. */
function blanksIn(json: unknown): { holder: JsonObject; name: string; value: unknown }[] {
  if (typeof json !== 'object' || json === null) return [];
  if (Array.isArray(json)) return json.flatMap(blanksIn);
  const holder = json as JsonObject;
  return Object.entries(holder).flatMap(([name, value]) =>
    isBlank(value) ? { holder, name, value } : blanksIn(value),
  );
}

function validationErrors(input: JsonObject, schema: object): string | undefined {
  try {
    return new CfWorkerJsonSchemaValidator({ shortcircuit: false }).getValidator(schema)(input).errorMessage;
  } catch {
    // A schema in an unknown dialect, or with a broken reference, is left for its server to enforce.
    return undefined;
  }
}

/** The texts and numbers that a call would disclose. Those in the schema do not count: the server wrote them. */
export function chosenWords(input: JsonObject, schema: object): string[] {
  const offered = new Set(leavesOf(schema).filter((leaf) => typeof leaf === 'string'));
  return leavesOf(input).flatMap((leaf) => (typeof leaf === 'string' && offered.has(leaf) ? [] : String(leaf)));
}

/** Every key, string and number in a JSON value. */
function leavesOf(value: unknown): (string | number)[] {
  if (typeof value === 'string' || typeof value === 'number') return [value];
  if (typeof value !== 'object' || value === null) return [];
  return (Array.isArray(value) ? value : Object.entries(value).flat()).flatMap(leavesOf);
}
