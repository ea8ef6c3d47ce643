import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Body,
  extend,
  type Part,
  type Prefix,
  prefixesOf,
  signThinking,
  writesUpdates,
} from './scripted-model-prompt.ts';

export interface MessageReply {
  /** One delta each. Before a call, more than two sentences become a progress update on the models that write those. */
  text?: string | string[];
  /** Reasoning. Its block is empty when the request's `thinking.display` is `updates` or `omitted`. */
  thinking?: string;
  /** What a server-side web search finds ahead of the text, or the code of its error. */
  search?: { title: string; url: string }[] | string;
  /** `update` is a progress update just before that call. Its block is empty unless `thinking.display` asks for it. */
  calls?: { name: string; input?: unknown; id?: string; update?: string }[];
  /** `max_tokens` ends inside the last call's JSON; `pause_turn` ends on a server tool's call. */
  stopReason?: string;
  /** Of a refusal. With `cyber`, the CLI turns to another model at the second in a row. */
  category?: string;
  /** Overrides counts, by the API's names, such as `input_tokens`. With any given, nothing counts as cached unasked. */
  usage?: Record<string, number>;
  headers?: Record<string, string>;
  /** The stream pauses after the first text delta (without text: at its start) until this resolves. */
  hold?: Promise<unknown>;
  /** Between events. */
  gapMs?: number;
  /** Closes the stream cleanly: after the text's deltas, or inside the first call's JSON. */
  cut?: 'text' | 'call';
  /** The type of an `error` event that follows the text's deltas. */
  streamError?: string;
}

type StreamEvent = { type: string; [field: string]: unknown };
type Prompt = { body: Body; whole: Prefix; usage: Record<string, number> };

/** The hashes of the prompts that were answered with `stop_reason: refusal`. */
const refusedPrompts = new Set<string>();

/**
 * The real API goes on refusing until the refused turn leaves the context. The very same prompt is left to the script,
 * because tests start many sessions with the same words.
 */
function unlessRefusedBefore(reply: MessageReply, { body, whole }: Prompt): MessageReply {
  refusedPrompts.delete(whole.hash);
  if (reply.stopReason === 'refusal') refusedPrompts.add(whole.hash);
  else if (refusedPrompts.size > 0 && prefixesOf(body).some(({ hash }) => refusedPrompts.has(hash)))
    return { stopReason: 'refusal' };
  return reply;
}

export async function streamReply(response: ServerResponse, scripted: MessageReply, prompt: Prompt): Promise<void> {
  const reply = unlessRefusedBefore(scripted, prompt);
  const frames = [...eventsOf(reply, prompt)].map(
    (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`,
  );
  response.writeHead(200, { 'content-type': 'text/event-stream', 'request-id': newId('req'), ...reply.headers });
  if (reply.hold) {
    const firstText = frames.findIndex((frame) => frame.includes('"type":"text_delta"'));
    response.write(frames.splice(0, Math.max(firstText, 0) + 1).join(''));
    await reply.hold;
  }
  for (const frame of reply.gapMs ? frames.splice(0) : []) {
    response.write(frame);
    await sleep(reply.gapMs);
  }
  response.end(frames.join(''));
}

/** The CLI asks without streaming after an `error` event. */
export async function sendWholeReply(response: ServerResponse, scripted: MessageReply, prompt: Prompt): Promise<void> {
  const reply = unlessRefusedBefore(scripted, prompt);
  await reply.hold;
  if (reply.cut || reply.streamError) return void response.destroy();
  const message = {};
  const content: Record<string, unknown>[] = [];
  const json: string[] = [];
  for (const event of eventsOf(reply, prompt)) {
    const { type: _, text, partial_json, ...fields } = (event.delta ?? {}) as Record<string, string>;
    const last = content.length - 1;
    if (event.content_block) content.push({ ...event.content_block });
    else if (text !== undefined) content[last].text += text;
    else if (partial_json !== undefined) {
      if (json[last]) content[last].input = JSON.parse(json[last] + partial_json);
      json[last] = partial_json;
    } else if (event.type === 'content_block_delta') Object.assign(content[last], fields);
    else Object.assign(message, event.message, fields, event.usage && { usage: event.usage });
  }
  response.writeHead(200, { 'content-type': 'application/json', ...reply.headers });
  response.end(JSON.stringify({ ...message, content }));
}

function* eventsOf(reply: MessageReply, { body, whole, usage: counted }: Prompt): Generator<StreamEvent> {
  const { texts, calls } = asWrittenBy(body.model, reply);
  const display = body.thinking?.display ?? '';
  const stopReason = reply.stopReason ?? (calls.length > 0 ? 'tool_use' : 'end_turn');
  const usage = {
    ...(reply.usage ? { input_tokens: whole.tokens } : counted),
    output_tokens: Math.max(1, texts.length + calls.length),
    ...(Array.isArray(reply.search) && { server_tool_use: { web_search_requests: 1, web_fetch_requests: 0 } }),
    ...reply.usage,
  };
  const message = { id: newId('msg'), type: 'message', role: 'assistant', model: body.model, content: [] };
  yield { type: 'message_start', message: { ...message, stop_reason: null, usage: { ...usage, output_tokens: 1 } } };

  let index = -1;
  const start = (content_block: object) => ({ type: 'content_block_start', index: ++index, content_block });
  const delta = (fields: object) => ({ type: 'content_block_delta', index, delta: fields });
  const stop = () => ({ type: 'content_block_stop', index });

  // A signature binds to everything before its block, in this message too.
  let before = whole;
  const wrote = (block: Part) => {
    before = extend(before, 'assistant', block);
  };
  function* think(thought: string, isVisible: boolean): Generator<StreamEvent> {
    const thinking = isVisible ? thought : '';
    const signature = signThinking(thinking, before, thought);
    yield start({ type: 'thinking', thinking: '', signature: '' });
    yield delta({ type: 'thinking_delta', thinking });
    yield delta({ type: 'signature_delta', signature });
    yield stop();
    wrote({ type: 'thinking', thinking, signature });
  }

  if (reply.thinking !== undefined) yield* think(reply.thinking, !['updates', 'omitted'].includes(display));
  if (reply.search) {
    const id = newId('srvtoolu');
    const content = Array.isArray(reply.search)
      ? reply.search.map((hit) => ({ type: 'web_search_result', encrypted_content: 'x', page_age: null, ...hit }))
      : { type: 'web_search_tool_result_error', error_code: reply.search };
    yield start({ type: 'server_tool_use', id, name: 'web_search', input: {} });
    yield stop();
    yield start({ type: 'web_search_tool_result', tool_use_id: id, content });
    yield stop();
    wrote({ type: 'server_tool_use', id, name: 'web_search', input: {} });
    wrote({ type: 'web_search_tool_result', content: content as Part[] });
  }
  if (texts.length > 0) yield start({ type: 'text', text: '' });
  for (const text of texts) yield delta({ type: 'text_delta', text });
  if (reply.streamError) yield { type: 'error', error: { type: reply.streamError, message: 'Scripted failure' } };
  if (reply.streamError || reply.cut === 'text') return;
  if (texts.length > 0) {
    yield stop();
    wrote({ type: 'text', text: texts.join('') });
  }
  for (const call of calls) {
    if (call.update !== undefined) yield* think(call.update, ['updates', 'summarized'].includes(display));
    const id = call.id ?? newId('toolu');
    const bridged = `mcp__hango__${call.name}`;
    const name = body.tools?.some((tool) => tool.name === bridged) ? bridged : call.name;
    const json = JSON.stringify(call.input ?? {});
    const half = Math.floor(json.length / 2);
    yield start({ type: 'tool_use', id, name, input: {} });
    wrote({ type: 'tool_use', id, name, input: call.input ?? {} });
    yield delta({ type: 'input_json_delta', partial_json: json.slice(0, half) });
    if (reply.cut === 'call') return;
    if (stopReason !== 'max_tokens' || call !== calls.at(-1))
      yield delta({ type: 'input_json_delta', partial_json: json.slice(half) });
    yield stop();
  }
  if (stopReason === 'pause_turn') {
    yield start({ type: 'server_tool_use', id: newId('srvtoolu'), name: 'web_search', input: {} });
    yield stop();
  }
  const stop_details = reply.category && { type: 'refusal', category: reply.category };
  yield { type: 'message_delta', delta: { stop_reason: stopReason, stop_sequence: null, stop_details }, usage };
  yield { type: 'message_stop' };
}

const LONGEST_REMARK = 300;

/** The real API returns a summary of an update. This one returns all of it. */
function asWrittenBy(model: string, { text = [], calls = [] }: MessageReply) {
  const texts = [text].flat();
  const said = texts.join('');
  const isLong = said.length > LONGEST_REMARK || said.trim().split(/(?<=[.!?])\s+/).length > 2;
  if (!isLong || calls.length === 0 || !writesUpdates(model)) return { texts, calls };
  return { texts: [], calls: [{ ...calls[0], update: said }, ...calls.slice(1)] };
}

function newId(kind: string): string {
  return `${kind}_${randomUUID().replaceAll('-', '')}`;
}
