/** Some models fill every argument that they do not use with an empty string or null. */
export function isBlank(value: unknown): boolean {
  return value === null || (typeof value === 'string' && value.trim() === '');
}

/** The arguments without those for which `isUnused` holds. Anything but an object stays as it is. */
export function withoutUnused(input: unknown, isUnused: (value: unknown, name: string) => boolean = isBlank): unknown {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return input;
  return Object.fromEntries(Object.entries(input).filter(([name, value]) => !isUnused(value, name)));
}

/** Dropping such an argument could send a reminder or a message to the wrong person. */
export function unknownArguments(unknown: readonly string[], known: readonly string[]): string {
  return `This tool has no argument ${unknown.join(', ')}, so nothing was done. It has: ${known.join(', ') || 'none'}.`;
}
