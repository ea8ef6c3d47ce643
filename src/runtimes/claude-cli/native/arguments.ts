import { resolve } from 'node:path';
import { z } from 'zod';
import { destinationOf, isWithin } from '../../../platform/paths.ts';
import type { NativeTool } from './tools.ts';

export type Arguments = Record<string, unknown>;

/** What is left is the folder that is searched: without a wildcard, that is the last name's parent. */
const WILDCARD_ONWARDS = /[^/]*[*?[{].*$|[^/]+\/*$/s;

/** Checks what hango restricts in a call, and pins it to the workspace, so that an approval shows where it acts. Claude Code checks the rest. */
export function argumentsOf(tool: NativeTool, workspace: string): z.ZodType<Arguments> {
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

async function problemWith(
  { cliName, pathField }: NativeTool,
  input: Arguments,
  workspace: string,
): Promise<string | null> {
  if (input.run_in_background || input.isolation) return 'Leave out run_in_background and isolation.';
  if (!pathField) return null;
  const path = String(input[pathField]);
  const reached = [path];
  if (cliName === 'Glob') {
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

/** The CLI runs in the session's work folder, since it files its transcripts under that name. Commands move from there. */
function inWorkspace({ kind }: NativeTool, input: Arguments, workspace: string): Arguments {
  if (kind !== 'command') return input;
  return { ...input, command: `cd '${workspace.replaceAll("'", `'\\''`)}' || exit\n${String(input.command)}` };
}
