import { z } from 'zod';

/** Some models refuse schema keywords beyond the basic ones. The arguments are checked in full all the same. */
export const DROPPED_KEYWORDS = [
  'pattern',
  'format',
  'minLength',
  'maxLength',
  'minimum',
  'maximum',
  'maxItems',
  'default',
];

/** Some models fill every argument that they do not use with an empty string or null. */
export function isBlank(value: unknown): boolean {
  return value === null || (typeof value === 'string' && value.trim() === '');
}

/** The arguments without those for which `isUnused` holds. Anything but an object stays as it is. */
export function withoutUnused(input: unknown, isUnused: (value: unknown, name: string) => boolean = isBlank): unknown {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return input;
  return Object.fromEntries(Object.entries(input).filter(([name, value]) => !isUnused(value, name)));
}

/** For hango's own tools, a blank argument is absent and an unknown one is a mistake. */
export function exact(schema: z.ZodType): z.ZodType {
  if (!(schema instanceof z.ZodObject)) return schema;
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === 'unrecognized_keys' ? unknownArguments(issue.keys, Object.keys(schema.shape)) : undefined;
  return z.preprocess((input) => withoutUnused(input), z.strictObject(schema.shape, { error }));
}

/** Dropping such an argument could send a reminder or a message to the wrong person. */
export function unknownArguments(unknown: readonly string[], known: readonly string[]): string {
  return `This tool has no argument ${unknown.join(', ')}, so nothing was done. It has: ${known.join(', ') || 'none'}.`;
}
