import { SUSPEND, type ToolResult } from '../../runs/tool.ts';
import { type Handler, refusal } from './middleware.ts';

/** The person must see all that they approve. */
const LONGEST_SHOWN = 20_000;
/** In the catalog's languages. Anything else is a no, and the model is given the words. */
const YES = /^(y|yes|ok|okay|sure|allow|approve|có|co|vâng|dạ|ừ|đồng ý|dong y|được|duoc|cho phép|cho phep)[.!]?$/;

/** In a group, an answer may name the bot. */
export function isApproval(answer: string): boolean {
  return YES.test(
    answer
      .normalize()
      .toLowerCase()
      .replace(/@\w+bot\b,?/, '')
      .trim(),
  );
}

export function denial(answer: string): ToolResult {
  return refusal(`The person did not allow this call, so it did not run. They said: ${answer}`);
}

/** Has the person approve a call of a tool that needs it. The run waits meanwhile, and comes back here with the answer. */
export function approval(next: Handler): Handler {
  return async (call) => {
    if (!call.tool.needsApproval && !(await call.tool.isRisky?.(call.input, call.context))) return next(call);
    if (call.context.run.unattended) return refusal('This call needs approval, and there is nobody here to give it.');
    const text = `${call.tool.name} ${JSON.stringify(call.input, null, 2)}`;
    if (text.length > LONGEST_SHOWN)
      return refusal('The arguments are too long for a person to approve. Do it in smaller steps.');
    const answer = call.context.ask({ text, choices: ['yes', 'no'], approval: true });
    if (answer === SUSPEND) return 'suspended';
    return isApproval(answer) ? next(call) : denial(answer);
  };
}
