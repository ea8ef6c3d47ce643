import { TOOL_PREFIX } from '../protocol.ts';

/** A hook that times out decides nothing, so it must outlast any run: this is close to the longest that a timer holds. */
const TIMEOUT_S = 2_000_000;
/** Calls of hango's own tools are checked on the bridge. */
const hook = [{ matcher: `^(?!${TOOL_PREFIX})`, hookCallbackIds: ['hango'], timeout: TIMEOUT_S }];

/** For `initialize`: the CLI then waits for hango before and after each call of one of its own tools. */
export const HOOKS = { PreToolUse: hook, PostToolUse: hook, PostToolUseFailure: hook };

export function allow(updatedInput: object): object {
  return { hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'allow', updatedInput } };
}

export function deny(reason: string): object {
  return {
    hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'deny', permissionDecisionReason: reason },
  };
}

/** The answer whenever nothing has allowed a call. */
export const CLOSED = deny('This call did not run: the turn was paused or is over.');
