import { realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import type { Claim } from '../../../core/runs/queue/claim.ts';
import type { QuestionAnswer } from '../../../core/runs/queue/waiting.ts';
import { INFLUENCED, OUTSIDE } from '../../../core/sessions/provenance.ts';
import { errorResult, type ToolResult } from '../../../core/tools/tool.ts';
import type { Config } from '../../../platform/config/config.ts';
import { HangoError } from '../../../platform/errors.ts';
import { isWithin } from '../../../platform/paths.ts';
import { truncate } from '../../../platform/text/text.ts';

export interface NativeTool {
  /** Claude Code's name for it. */
  cliName: string;
  kind: 'read' | 'edit' | 'command' | 'network' | 'subagent';
  /** The argument that names its file or folder. */
  pathField?: string;
}

/** Claude Code's own tools that an agent can have, by hango's names. */
export const NATIVE_TOOLS: ReadonlyMap<string, NativeTool> = new Map([
  ['read', { cliName: 'Read', kind: 'read', pathField: 'file_path' }],
  ['glob', { cliName: 'Glob', kind: 'read', pathField: 'path' }],
  ['grep', { cliName: 'Grep', kind: 'read', pathField: 'path' }],
  ['edit', { cliName: 'Edit', kind: 'edit', pathField: 'file_path' }],
  ['write', { cliName: 'Write', kind: 'edit', pathField: 'file_path' }],
  ['notebook_edit', { cliName: 'NotebookEdit', kind: 'edit', pathField: 'notebook_path' }],
  ['bash', { cliName: 'Bash', kind: 'command' }],
  ['web_fetch', { cliName: 'WebFetch', kind: 'network' }],
  ['web_search', { cliName: 'WebSearch', kind: 'network' }],
  ['agent', { cliName: 'Agent', kind: 'subagent' }],
]);

const LEAVES_WORKSPACE = 'it would leave the workspace';
const DISALLOWED = new Map([
  ['askuserquestion', 'questions go through ask_user'],
  ['enterworktree', LEAVES_WORKSPACE],
  ['exitworktree', LEAVES_WORKSPACE],
]);

/** hango's name for one of Claude Code's tools. Any other name stays as it is. */
export function neutralName(name: string): string {
  return [...NATIVE_TOOLS].find(([, { cliName }]) => cliName === name)?.[0] ?? name;
}

/** Takes names in either spelling, and gives hango's. */
export function checkNativeTools(names: readonly string[]): string[] {
  const neutral = [...new Set(names.map(neutralName))];
  const unknown = neutral.find((name) => !NATIVE_TOOLS.has(name));
  if (unknown === undefined) return neutral;
  const reason = DISALLOWED.get(unknown.toLowerCase().replaceAll('_', ''));
  const problem = reason
    ? `${unknown} is never allowed: ${reason}`
    : `There is no native tool ${truncate(unknown, 80)}`;
  throw new HangoError('unknown_tool', `${problem}. Choose from ${[...NATIVE_TOOLS.keys()].join(', ')}.`, 422);
}

/** Throws `invalid_workspace` unless the folder is fit for a model's use. Only the CLI's host can look at it. */
export async function checkWorkspace({ dataDir, env, claudeCli }: Config, workspace: string): Promise<void> {
  const unfit = (why: string): HangoError =>
    new HangoError('invalid_workspace', `The workspace ${why}. Give the agent a folder of its own.`, 422);
  if (!isAbsolute(workspace)) throw unfit('must be an absolute path');
  if (!claudeCli.serve) return;
  if (!(await stat(workspace).catch(() => null))?.isDirectory()) throw unfit('is not an existing folder');

  const home = env.HOME || homedir();
  const guarded = [
    [dataDir, "hango's data folder"],
    [claudeCli.workDir, "the sessions' work folders"],
    [resolve('.env'), "hango's .env"],
    [env.CLAUDE_CONFIG_DIR || join(home, '.claude'), "Claude Code's configuration"],
    [join(home, '.claude.json'), "Claude Code's configuration"],
  ] as const;
  const folder = await realpath(workspace);
  for (const [path, what] of guarded) {
    const real = await realpath(path).catch(() => path);
    if (isWithin(folder, path) || isWithin(folder, real)) throw unfit(`contains ${what}`);
    if (isWithin(real, folder)) throw unfit(`is inside ${what}`);
  }
}

const NOT_RUN = 'The turn was interrupted before this call had finished. Make it again if you still need it.';

/** Only Claude Code can run a native tool, so after an interruption the model is told to make the call again. */
export function resultOfCutOff(
  name: string,
  { agent, answer }: Pick<Claim, 'agent' | 'answer'>,
): ToolResult | undefined {
  if (!agent.subscription?.nativeTools.includes(name)) return undefined;
  const kind = NATIVE_TOOLS.get(name)?.kind;
  // Claude Code's history may have a page or a subagent's report that the log lacks, so the result gets their marks.
  if (kind !== 'subagent') return { ...errorResult(NOT_RUN), ...(kind === 'network' && OUTSIDE) };
  return { ...errorResult(answer ? stoppedSubagent(answer) : NOT_RUN), ...INFLUENCED };
}

function stoppedSubagent({ asked, text }: QuestionAnswer): string {
  return `${NOT_RUN} A subagent stops when the person is asked something, and what it had done stays done.
The last question was: ${asked}
The person answered: ${text}
A call that they allowed runs once you or a subagent make it with exactly those arguments.`;
}
