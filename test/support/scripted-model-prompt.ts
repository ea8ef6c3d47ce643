import { createHash } from 'node:crypto';

/** The API scales a photo down to about this, whatever its size in bytes. */
const IMAGE_TOKENS = 1600;

export interface Part {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: string | Part[];
  is_error?: boolean;
  thinking?: string;
  signature?: string;
  source?: { type: string; media_type?: string; data?: string };
  cache_control?: unknown;
}

export interface Body {
  model: string;
  max_tokens: number;
  stream?: boolean;
  system?: string | Part[];
  tools?: { name: string; description?: string; input_schema?: object; cache_control?: unknown }[];
  messages: { role: string; content: string | Part[] }[];
  thinking?: {
    type: string;
    display?: string;
    budget_tokens?: number;
    block_binding?: { prefix_mismatch_behavior?: string };
  };
  tool_choice?: { type: string };
  cache_control?: unknown;
}

/** The prompt up to and including one tool, system block or message block. */
export interface Prefix {
  last: Partial<Part>;
  hash: string;
  tokens: number;
}

export function partsOf(content: string | Part[] | undefined): Part[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
}

/** Includes the text inside tool results. */
export function textsOf(content: string | Part[] | undefined): string[] {
  return partsOf(content).flatMap((part) => (part.type === 'text' ? [part.text ?? ''] : textsOf(part.content)));
}

/** In the API's order, starting with the empty prompt. Cache marks are no part of a prefix. */
export function prefixesOf(body: Body): Prefix[] {
  let prefix: Prefix = { last: {}, hash: digest(body.model), tokens: 0 };
  const prefixes = [prefix];
  const add = (role: string, last: Partial<Part>) => {
    prefix = extend(prefix, role, last);
    prefixes.push(prefix);
  };
  for (const tool of body.tools ?? []) add('tools', tool);
  for (const part of partsOf(body.system)) add('system', part);
  for (const { role, content } of body.messages) for (const part of partsOf(content)) add(role, part);
  return prefixes;
}

export function extend(prefix: Prefix, role: string, last: Partial<Part>): Prefix {
  // A client may send a block back with its fields in another order, or with fields of its own.
  const { type, text, thinking, signature, id, name, input, content } = last;
  const fields = role === 'assistant' ? { type, text, thinking, signature, id, name, input, content } : last;
  const json = JSON.stringify({ ...fields, cache_control: undefined });
  const tokens = json.includes('"type":"image"') ? IMAGE_TOKENS : Math.ceil(json.length / 4);
  return { last, hash: digest(prefix.hash + role + json), tokens: prefix.tokens + tokens };
}

/** Three parts: one vouches for the visible text, one for the prompt before it, and one holds all that was thought. */
export function signThinking(visible: string, before: Prefix, thought: string): string {
  return `${digest(visible)}.${before.hash}.${Buffer.from(thought).toString('base64url')}`;
}

/** What the model reads when a thinking block comes back, whether or not the block shows it. */
export function thoughtIn({ signature = '' }: Partial<Part>): string {
  return Buffer.from(signature.split('.')[2] ?? '', 'base64url').toString();
}

/** On these models, longer text before a tool call arrives as a thinking block: a progress update. */
export function writesUpdates(model: string): boolean {
  return /^claude-((sonnet|opus)-5-[56]|fable-5|mythos-5-[12])/.test(model);
}

const LOOKBACK_BLOCKS = 20;

/** Reads the longest prefix in `cache` that a breakpoint reaches, and writes the breakpoints to it. */
export function inputUsage(body: Body, prefixes: Prefix[], cache: Set<string>) {
  const marked = (prefix: Prefix) => prefix.last.cache_control || (body.cache_control && prefix === prefixes.at(-1));
  const marks = prefixes.flatMap((prefix, index) => (marked(prefix) ? [index] : []));
  const reached = marks.flatMap((index) => prefixes.slice(Math.max(0, index - LOOKBACK_BLOCKS), index + 1));
  const read = Math.max(0, ...reached.filter(({ hash }) => cache.has(hash)).map(({ tokens }) => tokens));
  const cached = prefixes[marks.at(-1) ?? 0].tokens;
  for (const index of marks) cache.add(prefixes[index].hash);
  return {
    input_tokens: prefixes[prefixes.length - 1].tokens - cached,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: cached - read,
  };
}

function digest(text: string): string {
  return createHash('sha1').update(text).digest('hex');
}

/** The pictures and PDFs in a request, tool results included. */
export function mediaIn({ body }: { body: Body }): { type: string; bytes: Buffer }[] {
  return body.messages
    .flatMap(({ content }) => partsOf(content))
    .flatMap((part) => [part, ...partsOf(part.content)])
    .flatMap(({ source }) => (source ? { type: source.media_type!, bytes: Buffer.from(source.data!, 'base64') } : []));
}
