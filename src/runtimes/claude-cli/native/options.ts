import type { Agent } from '../../../core/agents/agent.ts';
import { NATIVE_TOOLS } from './tools.ts';

/** What a process must know at its launch. */
export interface NativeOptions {
  /** By Claude Code's names. */
  tools: string[];
  workspace: string | null;
}

export function nativeOptions({ subscription }: Pick<Agent, 'subscription'>): NativeOptions | undefined {
  const tools = subscription?.nativeTools.flatMap((name) => NATIVE_TOOLS.get(name)?.cliName ?? []) ?? [];
  return subscription && tools.length > 0 ? { tools, workspace: subscription.workspace } : undefined;
}

export function nativeArguments(native: NativeOptions | undefined): string[] {
  return ['--tools', native?.tools.join(',') ?? '', ...(native?.workspace ? ['--add-dir', native.workspace] : [])];
}

/** Follows the agent's system prompt. */
export function workspaceNote(native: NativeOptions | undefined): string {
  if (!native?.workspace) return '';
  return `\n\nYour workspace is ${native.workspace}. Work there, not in the primary working directory: file tools reach nothing else, and every command starts there. Give file tools absolute paths.`;
}
