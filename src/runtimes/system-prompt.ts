/**
 * Current Claude models turn longer text before a tool call into thinking, of which the person gets a summary at most.
 * Changing this sentence empties every prompt cache and invalidates all stored thinking.
 */
export const ANSWER_LAST =
  'Text that you write before a tool call may reach the person only as a summary, so put whatever they must read after your last call, or, when you ask them something with a tool, in the question itself.';

/** The system prompt that every runtime sends for an agent with these instructions. */
export function systemPromptOf(instructions: string): string {
  return instructions.trim() ? `${instructions}\n\n${ANSWER_LAST}` : ANSWER_LAST;
}
