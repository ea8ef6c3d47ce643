import { resolve } from 'node:path';
import { z } from 'zod';
import { destinationOf, isWithin } from '../../../platform/paths.ts';
import type { NativeTool } from './tools.ts';

export type NativeInput = Record<string, unknown>;

/** Cut from a glob, this leaves the folder that is searched. It matches from the first name with a wildcard, or the last name. */
const WILDCARD_ONWARDS = /[^/]*[*?[{].*$|[^/]+\/*$/s;

/**
 * The schema of a native call. It checks only what hango restricts; Claude Code checks the rest. It also makes paths
 * absolute and starts commands in the workspace, so that an approval shows where the call acts.
 */
export function argumentsOf(tool: NativeTool, workspace: string): z.ZodType<NativeInput> {
  return z.record(z.string(), z.unknown()).transform(async (input, context) => {
    const placed = tool.pathField ? { ...input, [tool.pathField]: locate(workspace, input[tool.pathField]) } : input;
    const message = await problemWith(tool, placed, workspace);
    if (message) context.addIssue({ code: 'custom', message });
    return inWorkspace(tool, placed, workspace);
  });
}

/** Claude Code trims and normalises a path, so that is done first: what is checked must be what is opened. */
function locate(folder: string, path: unknown): string {
  return resolve(folder, typeof path === 'string' ? path.trim().normalize() : '');
}

async function problemWith(tool: NativeTool, input: NativeInput, workspace: string): Promise<string | null> {
  if (input.run_in_background || input.isolation) return 'Leave out run_in_background and isolation.';
  if (!tool.pathField) return null;
  const path = String(input[tool.pathField]);
  const reached = [path];
  if (tool.cliName === 'Glob') {
    const pattern = String(input.pattern);
    if (/(^|[/{,])\.\.($|[/},])/.test(pattern)) return 'A pattern may not go up with "..".';
    reached.push(locate(path, pattern.replace(WILDCARD_ONWARDS, '')));
  }
  const root = await destinationOf(workspace);
  for (const each of reached) {
    const real = each === each.trim() ? await destinationOf(each) : null;
    if (!root || !real || !isWithin(root, real)) return `That path is outside the workspace. Stay inside ${workspace}.`;
  }
  return null;
}

/** The CLI must run in the session's work folder, after which it names its transcripts. So a command starts with `cd`. */
function inWorkspace({ kind }: NativeTool, input: NativeInput, workspace: string): NativeInput {
  if (kind !== 'command') return input;
  return { ...input, command: `cd '${workspace.replaceAll("'", `'\\''`)}' || exit\n${String(input.command)}` };
}
