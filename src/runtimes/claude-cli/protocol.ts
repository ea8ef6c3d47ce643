import { z } from 'zod';
import type { ToolResult } from '../../core/tools/tool.ts';
import { cliMetrics } from './metrics.ts';

/** The bridge's name in the CLI, which puts it before each tool's name. */
export const SERVER_NAME = 'hango';
export const TOOL_PREFIX = `mcp__${SERVER_NAME}__`;

/** Reads any `type` besides the `known` ones as `other`, so that a newer CLI may add kinds. */
function other(...known: string[]): z.ZodType<{ type: 'other' }> {
  return z.object({ type: z.string().refine((type) => !known.includes(type)) }).transform(() => ({ type: 'other' }));
}

const count = z.number().nullish();
const usage = z.object({
  input_tokens: count,
  output_tokens: count,
  cache_read_input_tokens: count,
  cache_creation_input_tokens: count,
});

const text = z.object({ type: z.literal('text'), text: z.string() });
const assistantBlock = z.union([
  text,
  z.object({ type: z.literal('tool_use'), id: z.string(), name: z.string(), input: z.unknown() }),
  z.object({ type: z.literal('thinking'), thinking: z.string().catch('') }),
  other('text', 'tool_use', 'thinking'),
]);
const textOfParts = z
  .array(z.object({ text: z.string().default('') }))
  .transform((parts) => parts.map((part) => part.text).join(''));
const userBlock = z.union([
  z.object({
    type: z.literal('tool_result'),
    tool_use_id: z.string(),
    content: z.union([z.string(), textOfParts]).default(''),
    is_error: z.boolean().default(false),
  }),
  text,
  other('tool_result', 'text'),
]);

const message = z.object({ id: z.string(), model: z.string(), stop_reason: z.string().nullish(), usage });

const streamEvent = z.object({
  type: z.literal('stream_event'),
  event: z.union([
    z.object({ type: z.literal('content_block_delta'), delta: z.object({ text: z.string().optional() }) }),
    z.object({ type: z.literal('content_block_start'), index: z.number() }),
    z.object({ type: z.literal('message_start'), message }),
    z.object({ type: z.literal('message_delta'), delta: z.object({ stop_reason: z.string().nullish() }), usage }),
    z.object({ type: z.literal('message_stop') }),
    other('content_block_delta', 'content_block_start', 'message_start', 'message_delta'),
  ]),
  /** On the `message_stop` of a broken stream: the CLI keeps only the blocks before this one. */
  abandoned_blocks: z.object({ from_block_index: z.number() }).optional(),
});

const assistant = z.object({
  type: z.literal('assistant'),
  message: message.extend({ content: z.array(assistantBlock) }),
  error: z.string().optional(),
  /** On a synthetic message: the CLI's name for the exact cause. */
  api_error: z.string().nullish(),
  api_error_params: z.object({ server_message: z.string().optional() }).optional().catch(undefined),
  /** The thinking blocks of this event whose signature marks them as written for the person. */
  narration_block_indexes: z.array(z.number()).catch([]),
  /** On a streamed thinking block: the `thinking.display` of the request. */
  thinking_display: z.string().optional().catch(undefined),
  uuid: z.string().default(''),
  /** The `uuid` of each event that this one replaces. */
  supersedes: z.array(z.string()).default([]),
});

const user = z.object({
  type: z.literal('user'),
  /** Written by the CLI, as its summary of a long conversation is. */
  isSynthetic: z.boolean().catch(false),
  message: z.object({
    content: z.union([z.array(userBlock), z.string().transform((): z.infer<typeof userBlock>[] => [])]),
  }),
});

const init = z.object({
  type: z.literal('system'),
  subtype: z.literal('init'),
  apiKeySource: z.string().optional(),
  mcp_servers: z.array(z.object({ name: z.string(), status: z.string() })),
});

const retry = z.object({
  type: z.literal('system'),
  subtype: z.literal('api_retry'),
  attempt: z.number(),
  retry_delay_ms: z.number(),
  error: z.string(),
  usage_limit: z.object({ resets_at: z.number() }).optional(),
});

const status = z.object({
  type: z.literal('system'),
  subtype: z.literal('status'),
  /** `requesting` comes before each request to the model. */
  status: z.string().nullish(),
  written_at: z.coerce.date().optional().catch(undefined),
});

const fallback = z.object({ type: z.literal('system'), subtype: z.literal('model_fallback') });

const refusalFallback = z.object({
  type: z.literal('system'),
  subtype: z.literal('model_refusal_fallback'),
  fallback_model: z.string(),
  retracted_message_uuids: z.array(z.string()).default([]),
});

const limitWindow = z.object({ utilization: z.number().optional(), resetsAt: z.number().optional() });
const rateLimit = z.object({
  type: z.literal('rate_limit_event'),
  rate_limit_info: limitWindow.extend({
    status: z.string(),
    rateLimitType: z.string().optional(),
    isUsingOverage: z.boolean().optional(),
    unifiedWindows: z.record(z.string(), limitWindow.optional()).optional().catch(undefined),
  }),
});

const total = z.number().default(0);
const modelUsage = z.object({
  costUSD: z.number(),
  inputTokens: total,
  outputTokens: total,
  cacheReadInputTokens: total,
  cacheCreationInputTokens: total,
});

const result = z.object({
  type: z.literal('result'),
  subtype: z.string(),
  is_error: z.boolean(),
  /** After an error: the CLI's words for it. */
  result: z.string().catch(''),
  num_turns: z.number().default(0),
  stop_reason: z.string().nullish(),
  terminal_reason: z.string().nullish(),
  api_error_status: z.number().nullish(),
  api_error_type: z.string().nullish(),
  api_error_code: z.string().nullish(),
  startup_failure_reason: z.string().optional(),
  /** Unlike `total_cost_usd`, which grows over the whole CLI session, this covers one turn. */
  model_usage_since_last_result: z.record(z.string(), modelUsage).default({}),
});

const controlResponse = z.object({
  type: z.literal('control_response'),
  response: z.object({ request_id: z.string(), response: z.unknown().optional() }),
});

const hookInput = z.object({ hook_event_name: z.string(), tool_name: z.string(), tool_use_id: z.string() });
const controlRequest = z.object({
  type: z.literal('control_request'),
  request_id: z.string(),
  request: z.object({ subtype: z.string(), input: hookInput.optional().catch(undefined) }).optional(),
});

const task = z.object({
  subtype: z.enum(['task_started', 'task_notification']),
  tool_use_id: z.string().optional(),
  subagent_type: z.string().optional(),
  description: z.string().default(''),
  status: z.string().default(''),
  summary: z.string().default(''),
});

const SYSTEM_EVENTS = [init, status, retry, fallback, refusalFallback] as const;

const event = z.discriminatedUnion('type', [
  streamEvent,
  assistant,
  user,
  z.discriminatedUnion('subtype', SYSTEM_EVENTS),
  rateLimit,
  result,
  controlResponse,
  controlRequest,
]);

export const initializeReply = z.object({
  models: z.array(z.object({ value: z.string() })).catch([]),
  account: z.object({
    apiKeySource: z.string().optional(),
    apiProvider: z.string().optional(),
    subscriptionType: z.string().optional(),
    tokenSource: z.string().optional(),
  }),
});

export const setServersReply = z.object({ errors: z.record(z.string(), z.unknown()) });

/** `activity` stands for any event that only shows that the CLI is alive. */
export type CliEvent =
  | z.infer<typeof event>
  | { type: 'subagent'; parentId: string; event: AssistantEvent | UserEvent }
  | { type: 'task'; task: TaskEvent }
  | { type: 'activity' };
export type TaskEvent = z.infer<typeof task>;
export type HookInput = z.infer<typeof hookInput>;
export type StreamEvent = z.infer<typeof streamEvent>;
export type AssistantEvent = z.infer<typeof assistant>;
export type UserEvent = z.infer<typeof user>;
export type InitEvent = z.infer<typeof init>;
export type RetryEvent = z.infer<typeof retry>;
export type RateLimit = z.infer<typeof rateLimit>['rate_limit_info'];
export type ResultEvent = z.infer<typeof result>;
export type ApiMessage = z.infer<typeof message>;
export type CliAccount = z.infer<typeof initializeReply>['account'];

const envelope = z.object({
  type: z.string(),
  subtype: z.string().optional(),
  parent_tool_use_id: z.string().nullish(),
});
const USED_SUBTYPES: readonly unknown[] = SYSTEM_EVENTS.map(({ shape }) => shape.subtype.value);
const UNUSED_TYPES = ['tool_progress', 'keep_alive', 'control_cancel_request', 'auth_status'];

/** One line of the CLI's output. What is not JSON, or no known event, is counted and gives null. */
export function parseEvent(line: string): CliEvent | null {
  const json = parseJson(line);
  const head = envelope.safeParse(json).data;
  const parentId = head?.parent_tool_use_id;
  const known = head && event.safeParse(json).data;
  if (parentId && (known?.type === 'assistant' || known?.type === 'user'))
    return { type: 'subagent', parentId, event: known };
  if (head && (parentId || isUnused(head))) {
    const taskEvent = task.safeParse(json).data;
    return taskEvent ? { type: 'task', task: taskEvent } : { type: 'activity' };
  }
  if (!known) cliMetrics.parseErrors.add(1);
  return known ?? null;
}

function isUnused({ type, subtype }: z.infer<typeof envelope>): boolean {
  return type === 'system' ? !USED_SUBTYPES.includes(subtype) : UNUSED_TYPES.includes(type);
}

/** The tool results in this event, each with the id of its call. */
export function resultsOf({ message }: UserEvent): [string, Pick<ToolResult, 'text' | 'isError'>][] {
  const results = message.content.filter((part) => part.type === 'tool_result');
  return results.map(({ tool_use_id, content, is_error }) => [tool_use_id, { text: content, isError: is_error }]);
}

/** Whether this is the CLI's own summary, made without the oldest messages. No field says so, only its text. */
export function isPartialSummary({ isSynthetic, message }: UserEvent): boolean {
  return (
    isSynthetic && message.content.some((part) => 'text' in part && part.text.includes('NOT covered by this summary'))
  );
}

/** Undefined for what is not JSON. */
export function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** A hook that times out decides nothing, so it must outlast any run: this is close to the longest that a timer holds. */
const HOOK_TIMEOUT_S = 2_000_000;
/** Calls of hango's own tools are checked on the bridge. */
const hook = [{ matcher: `^(?!${TOOL_PREFIX})`, hookCallbackIds: ['hango'], timeout: HOOK_TIMEOUT_S }];

/** For `initialize`: the CLI then waits for hango before and after each call of one of its own tools. */
export const HOOKS = { PreToolUse: hook, PostToolUse: hook, PostToolUseFailure: hook };

/** The reply to a `PreToolUse` hook: runs the call with these arguments, or tells the model why it did not run. */
export function hookReply(decision: { updatedInput: object } | { permissionDecisionReason: string }): object {
  const permissionDecision = 'updatedInput' in decision ? 'allow' : 'deny';
  return { hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision, ...decision } };
}

/** The reply whenever nothing has allowed a call. */
export const NOT_ALLOWED = hookReply({
  permissionDecisionReason: 'This call did not run: the turn was paused or is over.',
});
