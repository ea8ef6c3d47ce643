import type { ToolCallBlock } from '../../sessions/message.ts';
import { errorResult, type ToolResult } from '../../tools/tool.ts';
import type { Turn } from '../runtime.ts';
import type { CallData, ResultData } from '../stream/events.ts';

/**
 * Runs the calls of one assistant message and records their results in order. Neighbouring read-only calls run
 * side by side; any other call runs alone, and not before those ahead of it have their results.
 */
export async function runCalls(
  { tools, recorder }: Pick<Turn, 'tools' | 'recorder'>,
  calls: readonly ToolCallBlock[],
): Promise<'done' | 'suspended'> {
  const readOnly = (call: ToolCallBlock): boolean =>
    tools.specs.some((spec) => spec.name === call.name && spec.readOnly);
  const groups: ToolCallBlock[][] = [];
  for (const call of calls) {
    const group = groups.at(-1);
    if (group?.every(readOnly) && readOnly(call)) group.push(call);
    else groups.push([call]);
  }
  for (const group of groups) {
    const outcomes = await Promise.all(group.map(async (call) => ({ call, outcome: await tools.call(call) })));
    for (const { call, outcome } of outcomes) if (outcome !== 'suspended') recorder.toolResult(call, outcome);
    if (outcomes.some(({ outcome }) => outcome === 'suspended')) return 'suspended';
  }
  return 'done';
}

/** The result of a call whose run ended first. */
export const RUN_ENDED: ToolResult = errorResult(
  'The run ended before this call had a result. It may or may not have taken effect.',
);

export function resultData({ id, name }: CallData, { text, isError, diff }: ToolResult): ResultData {
  return { id, name, text, is_error: isError, ...(diff && { diff }) };
}
