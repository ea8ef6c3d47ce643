import { createHash } from 'node:crypto';
import { fold } from '../../common/text.ts';

const SEPARATOR = '__';
/** Providers take 64 characters, and Claude Code puts `mcp__hango__` in front. */
const LONGEST_NAME = 52;
const LONGEST_PREFIX = 24;

/** What the names of a server's tools start with. It never holds the separator, and is empty if nothing is usable. */
export function prefixOf(server: string): string {
  const plain = /^[\w-]+$/.test(server) ? server : fold(server);
  return plain
    .replace(/[^A-Za-z0-9-]+/g, '_')
    .slice(0, LONGEST_PREFIX)
    .replace(/^_|_$/g, '');
}

/** A name that has to be changed ends in a digest, so that it is the same whatever other tools the server has. */
export function toolName(prefix: string, tool: string): string {
  const name = prefix + SEPARATOR + tool;
  if (/^[\w-]+$/.test(name) && name.length <= LONGEST_NAME) return name;
  const digest = createHash('sha256').update(tool).digest('hex').slice(0, 6);
  return `${name.replace(/[^\w-]/g, '_').slice(0, LONGEST_NAME - digest.length - 1)}_${digest}`;
}

/** The prefix of the server that a name in an agent's `tools` points to. None of hango's own tools has one. */
export function serverOf(name: string): string | undefined {
  return name.includes(SEPARATOR) ? name.split(SEPARATOR, 1)[0] : undefined;
}

export function wholeServer(prefix: string): string {
  return `${prefix}${SEPARATOR}*`;
}

export function isNamed(names: readonly string[], tool: string): boolean {
  const prefix = serverOf(tool);
  return names.includes(tool) || (prefix !== undefined && names.includes(wholeServer(prefix)));
}
