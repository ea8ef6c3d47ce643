import type { IncomingHttpHeaders } from 'node:http';
import { SUBSCRIPTION_TOKEN } from './claude-wrapper.ts';
import {
  type Body,
  type Part,
  type Prefix,
  partsOf,
  signThinking,
  textsOf,
  thoughtIn,
  writesUpdates,
} from './scripted-model-prompt.ts';

export interface ErrorReply {
  status: number;
  error: { type: string; message: string; [field: string]: unknown };
  headers?: Record<string, string>;
}

export interface Account {
  /** When set, only this key and the wrapped CLI's token are let in. */
  apiKey?: string;
  unknownModels?: string[];
  /** When set, the key spans workspaces, and requests must name this one. */
  workspaceId?: string;
  /** The account keeps no data, which Opus 5.6 and Fable require. */
  zeroDataRetention?: boolean;
}

const UPDATES_BETA = 'thinking-display-updates-2026-08-18';
const MB = 1024 * 1024;
const MEDIA_TYPES = ['image/jpeg', 'image/png', 'image/gif', 'image/webp', 'application/pdf', 'text/plain'];
export const LONE_SURROGATE = /(?<!\\)(?:\\\\)*\\ud[89a-f]/;

export function invalidRequest(message: string): ErrorReply {
  return { status: 400, error: { type: 'invalid_request_error', message } };
}

/** What the real Messages API would answer in place of a message. */
export function refusalOf(
  { headers, body, bytes }: { headers: IncomingHttpHeaders; body: Body; bytes: number },
  prefixes: Prefix[],
  account: Account,
): ErrorReply | undefined {
  const key = headers['x-api-key'] ?? headers.authorization?.replace('Bearer ', '');
  if (account.apiKey && key !== account.apiKey && key !== SUBSCRIPTION_TOKEN)
    return { status: 401, error: { type: 'authentication_error', message: 'invalid API key' } };
  if (account.workspaceId && headers['anthropic-workspace-id'] !== account.workspaceId)
    return invalidRequest('anthropic-workspace-id is required when authenticating with an identity-linked API key');
  if (bytes > 32 * MB)
    return { status: 413, error: { type: 'request_too_large', message: 'Request exceeds the maximum size' } };
  if (account.unknownModels?.includes(body.model))
    return { status: 404, error: { type: 'not_found_error', message: `model: ${body.model}` } };
  if (account.zeroDataRetention && /^claude-(opus-5-6|fable|mythos)/.test(body.model))
    return invalidRequest(
      'In order to access this model, your organization or workspace must have data retention enabled.',
    );
  const [problem] = problems(headers, body, prefixes);
  return problem ? invalidRequest(problem) : undefined;
}

function* displayProblems(headers: IncomingHttpHeaders, { thinking, model }: Body): Generator<string> {
  if (thinking?.display !== 'updates') return;
  if (!String(headers['anthropic-beta']).split(/,\s*/).includes(UPDATES_BETA))
    yield "thinking.adaptive.display: Input should be 'summarized' or 'omitted'";
  if (!writesUpdates(model)) yield 'thinking.display "updates" is not supported for this model';
}

function* problems(headers: IncomingHttpHeaders, body: Body, prefixes: Prefix[]): Generator<string> {
  const json = JSON.stringify(body);
  if (json.includes('\\ud') && LONE_SURROGATE.test(json)) yield 'The request body is not valid JSON: lone surrogate';
  yield* parameterProblems(body);
  yield* displayProblems(headers, body);
  if (textsOf(body.system).some((text) => !text.trim())) yield 'system: text must contain non-whitespace text';
  for (const { role, content } of body.messages) {
    if (role !== 'system' && content.length === 0) yield 'messages: all messages must have non-empty content';
    for (const part of partsOf(content)) yield* partProblems(part);
  }
  yield* orderProblems(body);
  yield* thinkingProblems(body, prefixes);
  const marks = prefixes.filter(({ last }) => last.cache_control).length + (body.cache_control ? 1 : 0);
  if (marks > 4) yield `A maximum of 4 blocks with cache_control may be provided. Found ${marks}.`;
}

function* parameterProblems(body: Body): Generator<string> {
  if (!body.model || !(body.max_tokens > 0)) yield 'model and max_tokens: Field required';
  for (const name of ['temperature', 'top_p', 'top_k'])
    if (name in body) yield `${name}: Extra inputs are not permitted`;
  const alwaysAdaptive = body.model !== 'claude-sonnet-4-6';
  if (alwaysAdaptive && (body.thinking?.type === 'disabled' || body.thinking?.budget_tokens))
    yield `thinking.type.${body.thinking.type} is not supported for this model`;
  if (['any', 'tool'].includes(body.tool_choice?.type ?? '')) yield 'tool_choice: forced tool use is not supported';
  const names = (body.tools ?? []).map((tool) => tool.name);
  if (new Set(names).size < names.length) yield 'tools: Tool names must be unique';
  if (!names.every(isToolName)) yield 'tools.name: String should match pattern';
}

function* partProblems(part: Part): Generator<string> {
  if (part.type === 'text' && !part.text?.trim()) yield 'messages: text blocks must contain non-whitespace text';
  if (part.type === 'tool_use') {
    if (!/^[\w-]+$/.test(part.id ?? '')) yield 'tool_use.id: String should match pattern';
    if (!isToolName(part.name ?? '')) yield 'tool_use.name: String should match pattern';
    if (typeof part.input !== 'object' || !part.input || Array.isArray(part.input))
      yield 'tool_use.input: Input should be a valid dictionary';
  }
  if (part.type === 'tool_result') {
    if (part.is_error && !part.content?.length) yield 'tool_result: content cannot be empty if is_error is true';
    if (part.is_error && partsOf(part.content).some(({ type }) => type !== 'text'))
      yield 'tool_result: all content must be type `text` if `is_error` is true';
    if (Array.isArray(part.content)) for (const inner of part.content) yield* partProblems(inner);
  }
  if (part.source?.type === 'base64') {
    if (!MEDIA_TYPES.includes(part.source.media_type ?? '')) yield 'source.media_type: Input is not supported';
    if (!part.source.data) yield `${part.type} cannot be empty`;
    if (part.type === 'image' && (part.source.data?.length ?? 0) > 10 * MB) yield 'image exceeds 10 MB maximum';
  }
  if (isThinking(part) && part.cache_control) yield 'thinking.cache_control: Extra inputs are not permitted';
}

function* orderProblems(body: Body): Generator<string> {
  const turns: { role: string; parts: Part[] }[] = [];
  for (const { role, content } of body.messages) {
    if (role === 'system') continue;
    if (turns.at(-1)?.role !== role) turns.push({ role, parts: [] });
    turns[turns.length - 1].parts.push(...partsOf(content));
  }
  if (turns[0]?.role !== 'user') yield 'messages: the first message must use the "user" role';
  const paused = turns.at(-1)?.parts.at(-1)?.type === 'server_tool_use';
  if (turns.at(-1)?.role === 'assistant' && !paused) yield 'This model does not support assistant message prefill';
  const seen = new Set<string | undefined>();
  const open = new Set<string | undefined>();
  for (const { role, parts } of turns) {
    for (const [index, part] of parts.entries()) {
      if (part.type !== 'tool_result') continue;
      if (!open.delete(part.tool_use_id)) yield `unexpected tool_use_id in tool_result: ${part.tool_use_id}`;
      if (index > 0 && parts[index - 1].type !== 'tool_result') yield 'tool_result blocks must come first';
    }
    if (open.size > 0) yield `tool_use ids without tool_result blocks immediately after: ${[...open].join(', ')}`;
    for (const { id } of parts.filter((part) => part.type === 'tool_use')) {
      if (role !== 'assistant') yield 'tool_use blocks can only be in assistant messages';
      if (seen.has(id)) yield `tool_use ids must be unique: ${id}`;
      seen.add(id);
      open.add(id);
    }
    if (isThinking(parts[parts.length - 1])) yield 'The final block in an assistant message cannot be thinking';
  }
}

function* thinkingProblems(body: Body, prefixes: Prefix[]): Generator<string> {
  const lenient = body.thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block';
  for (const [index, { last }] of prefixes.entries()) {
    if (last.type !== 'thinking') continue;
    const expected = signThinking(last.thinking ?? '', prefixes[index - 1], thoughtIn(last));
    if (last.signature?.split('.')[0] !== expected.split('.')[0]) yield 'Invalid `signature` in `thinking` block';
    if (last.signature !== expected && !lenient)
      yield 'Invalid `signature` in `thinking` block. The block is bound to a different conversation.';
  }
}

function isToolName(name: string): boolean {
  return /^[\w-]{1,128}$/.test(name);
}

function isThinking(part: Part): boolean {
  return part.type === 'thinking' || part.type === 'redacted_thinking';
}
