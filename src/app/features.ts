import type { Feature } from '../core/feature.ts';
import type { Hooks } from '../core/runs/services.ts';
import { code } from '../features/code/feature.ts';
import { files } from '../features/files/feature.ts';
import { mcp } from '../features/mcp/feature.ts';
import { memory } from '../features/memory/feature.ts';
import { peers } from '../features/peers/feature.ts';
import { reminders } from '../features/reminders/feature.ts';
import { tasks } from '../features/tasks/feature.ts';
import { usage } from '../features/usage/feature.ts';
import { web } from '../features/web/feature.ts';
import { subscriptionHooks } from '../runtimes/claude-cli/index.ts';

/** Every feature. Models see their tools, and people their commands, in this order. */
export const FEATURES: readonly Feature[] = [usage, memory, reminders, files, code, peers, tasks, web, mcp];

/** What the core calls back: the features, and the one runtime that keeps state of its own. */
export function hooksOf(features: readonly Feature[]): Hooks[] {
  return [...features, subscriptionHooks];
}
