import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { cliMetrics } from '../../../src/runtimes/claude-cli/metrics.ts';
import { identify } from '../../../src/runtimes/claude-cli/process/process-tree.ts';
import type { ClaudeWrapper } from '../../support/claude-wrapper.ts';

export const isRunning = async (pid: number) => (await identify(pid)) !== undefined;

export const launchesOf = (claude: ClaudeWrapper) => claude.launches().filter(({ argv }) => argv.includes('-p'));

/** How a launch named its CLI session: the flag and the id. */
export function sessionOf(argv: string[]): string[] {
  const at = argv.findIndex((arg) => arg === '--resume' || arg === '--session-id');
  return argv.slice(at, at + 2);
}

export const pathsUnder = (dir: string) =>
  readdirSync(dir, { recursive: true, encoding: 'utf8' }).map((path) => join(dir, path));

export const occurrences = (text: string, part: string) => text.split(part).length - 1;

/** Puts a list in place of a counter: the attributes of each count. */
export function watchCounter(name: keyof typeof cliMetrics) {
  const counts: unknown[] = [];
  cliMetrics[name] = { add: (_, attributes) => counts.push(attributes) };
  return counts;
}
