import type { Tool } from '../runs/tool.ts';

/** Gives `run` the type of its `input` schema. */
export function defineTool<Input>(tool: Tool<Input>): Tool {
  return tool;
}
