// On current Claude models, more than a sentence or two before a tool call arrives as a thinking block, a "progress update".

/** The version from which each family of models writes updates. */
const FIRST_VERSIONS = new Map([
  ['sonnet', 5.5],
  ['opus', 5.5],
  ['mythos', 5.1],
  ['fable', 5],
]);

/** Gateways put their own prefixes on a model's name, and some write its version with a dot. */
export function writesUpdates(model: string): boolean {
  const [, family, major, minor = '0'] = /claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?/.exec(model) ?? [];
  return Number(`${major}.${minor}`) >= (FIRST_VERSIONS.get(family ?? '') ?? Infinity);
}
