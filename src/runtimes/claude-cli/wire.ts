import { z } from 'zod';
import { metrics } from '../../telemetry/metrics.ts';

/** The bridge's name in the CLI, which puts it before each tool's name. */
export const SERVER_NAME = 'hango';
export const TOOL_PREFIX = `mcp__${SERVER_NAME}__`;

/** Reads any `field` other than the `known` ones as `other`, so that a newer CLI may add kinds. */
function other<const Field extends string>(
  field: Field,
  known: readonly string[],
): z.ZodType<{ [name in Field]: 'other' }> {
  return z
    .object({ [field]: z.string().refine((kind) => !known.includes(kind)) })
    .transform(() => ({ [field]: 'other' }) as { [name in Field]: 'other' });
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
  other('type', ['text', 'tool_use']),
]);
const userBlock = z.union([
  z.object({
    type: z.literal('tool_result'),
    tool_use_id: z.string(),
    content: z.union([z.string(), z.array(z.object({ text: z.string().default('') }))]).default(''),
    is_error: z.boolean().default(false),
  }),
  other('type', ['tool_result']),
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
    other('type', ['content_block_delta', 'content_block_start', 'message_start', 'message_delta']),
  ]),
  /** On the `message_stop` of a broken stream: the CLI keeps only the blocks before this one. */
  abandoned_blocks: z.object({ from_block_index: z.number() }).optional(),
});

const assistant = z.object({
  type: z.literal('assistant'),
  message: message.extend({ content: z.array(assistantBlock) }),
  error: z.string().optional(),
});

const user = z.object({
  type: z.literal('user'),
  message: z.object({ content: z.union([z.array(userBlock), z.string().transform(() => [])]) }),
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

const fallback = z.object({ type: z.literal('system'), subtype: z.literal('model_fallback') });

const rateLimit = z.object({
  type: z.literal('rate_limit_event'),
  rate_limit_info: z.object({ status: z.string(), resetsAt: z.number().optional() }),
});

const result = z.object({
  type: z.literal('result'),
  subtype: z.string(),
  is_error: z.boolean(),
  num_turns: z.number().default(0),
  stop_reason: z.string().nullish(),
  terminal_reason: z.string().nullish(),
  api_error_status: z.number().nullish(),
  startup_failure_reason: z.string().optional(),
  /** Unlike `total_cost_usd`, which grows over the whole CLI session, this covers one turn. */
  model_usage_since_last_result: z.record(z.string(), z.object({ costUSD: z.number() })).default({}),
});

const controlResponse = z.object({
  type: z.literal('control_response'),
  response: z.object({ request_id: z.string(), subtype: z.string(), response: z.unknown().optional() }),
});

const controlRequest = z.object({ type: z.literal('control_request'), request_id: z.string() });

const event = z.discriminatedUnion('type', [
  streamEvent,
  assistant,
  user,
  z.discriminatedUnion('subtype', [init, retry, fallback]),
  rateLimit,
  result,
  controlResponse,
  controlRequest,
]);

export const initializeReply = z.object({
  account: z.object({
    apiKeySource: z.string().optional(),
    apiProvider: z.string().optional(),
    subscriptionType: z.string().optional(),
    tokenSource: z.string().optional(),
  }),
});

export const setServersReply = z.object({ errors: z.record(z.string(), z.unknown()) });

/** `activity`: the CLI is alive, and says something that needs no record. */
export type CliEvent = z.infer<typeof event> | { type: 'activity' };
export type StreamEvent = z.infer<typeof streamEvent>;
export type AssistantEvent = z.infer<typeof assistant>;
export type UserEvent = z.infer<typeof user>;
export type InitEvent = z.infer<typeof init>;
export type RetryEvent = z.infer<typeof retry>;
export type ResultEvent = z.infer<typeof result>;
export type ApiMessage = z.infer<typeof message>;
export type ApiUsage = z.infer<typeof usage>;
export type Account = z.infer<typeof initializeReply>['account'];

const envelope = z.object({
  type: z.string(),
  subtype: z.string().optional(),
  parent_tool_use_id: z.string().nullish(),
});
const READ_SYSTEM_EVENTS: readonly unknown[] = [init, retry, fallback].map(({ shape }) => shape.subtype.value);
const PASSING_EVENTS = ['tool_progress', 'keep_alive', 'control_cancel_request', 'auth_status'];

/** One line of the CLI's output. What is not JSON, or no known event, is counted and gives null. */
export function parseEvent(line: string): CliEvent | null {
  const json = parseJson(line);
  const head = envelope.safeParse(json).data;
  if (head) {
    const passing =
      head.type === 'system' ? !READ_SYSTEM_EVENTS.includes(head.subtype) : PASSING_EVENTS.includes(head.type);
    if (passing || head.parent_tool_use_id) return { type: 'activity' };
    const known = event.safeParse(json).data;
    if (known) return known;
  }
  metrics.cliParseErrors.add(1);
  return null;
}

/** Undefined for what is not JSON. */
export function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
