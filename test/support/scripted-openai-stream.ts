import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { ChatCompletionChunk } from 'openai/resources/chat/completions';
import type { MessageReply } from './scripted-model-stream.ts';
import type { ChatBody } from './scripted-openai-request.ts';

/** A stream spelled out, for a server's quirks. An object is one event's data; a string is sent as it is. */
export interface RawReply {
  frames: (object | string)[];
}

type Choice = ChatCompletionChunk.Choice;

export const DONE = 'data: [DONE]\n\n';

const FINISH_REASONS: Record<string, Choice['finish_reason']> = { max_tokens: 'length', refusal: 'content_filter' };

/** Streams a raw reply as it is, and any other as `framesOf` spells it out for one of OpenAI's two APIs. */
export async function streamFrames(
  response: ServerResponse,
  reply: MessageReply | RawReply,
  framesOf: (reply: MessageReply) => Iterable<object | string>,
): Promise<void> {
  const { hold, headers }: MessageReply = 'frames' in reply ? {} : reply;
  const frames = ('frames' in reply ? reply.frames : [...framesOf(reply)]).map((frame) =>
    typeof frame === 'string' ? frame : `data: ${JSON.stringify(frame)}\n\n`,
  );
  response.writeHead(200, { 'content-type': 'text/event-stream', ...headers });
  if (hold) {
    const firstText = frames.findIndex((frame) => /"delta":\{"content"|output_text\.delta/.test(frame));
    response.write(frames.splice(0, Math.max(firstText, 0) + 1).join(''));
    await hold;
  }
  response.end(frames.join(''));
}

/** As OpenAI counts: the prompt includes its cached part. */
export function countsOf({ usage = {}, text = [], calls = [] }: MessageReply, promptTokens: number) {
  const { input_tokens = promptTokens, cache_read_input_tokens: cached_tokens = 0, output_tokens } = usage;
  const completion = output_tokens ?? Math.max(1, [text].flat().length + calls.length);
  return { prompt: input_tokens + cached_tokens, cached_tokens, completion };
}

export function* chunksOf(reply: MessageReply, chat: ChatBody, promptTokens: number): Generator<object | string> {
  const texts = [reply.text ?? []].flat();
  const calls = reply.calls ?? [];
  const head = {
    id: `chatcmpl-${randomUUID()}`,
    object: 'chat.completion.chunk',
    created: 0,
    model: chat.model,
  } as const;
  const chunk = (
    delta: Choice['delta'] & { reasoning?: string },
    finish_reason: Choice['finish_reason'] = null,
  ): ChatCompletionChunk => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason }],
  });

  yield chunk({ role: 'assistant', content: '' });
  if (reply.thinking) yield chunk({ reasoning: reply.thinking });
  for (const content of texts) yield chunk({ content });
  if (reply.streamError) yield { error: { type: reply.streamError, message: 'Scripted failure' } };
  if (reply.streamError || reply.cut === 'text') return;
  for (const [index, call] of calls.entries()) {
    const { name, input = {}, id = `call_${randomUUID().slice(-12)}` } = call;
    const json = JSON.stringify(input);
    const half = Math.floor(json.length / 2);
    yield chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: json.slice(0, half) } }] });
    if (reply.cut === 'call') return;
    if (reply.stopReason !== 'max_tokens' || call !== calls.at(-1))
      yield chunk({ tool_calls: [{ index, function: { arguments: json.slice(half) } }] });
  }
  yield chunk({}, FINISH_REASONS[reply.stopReason ?? ''] ?? (calls.length > 0 ? 'tool_calls' : 'stop'));
  if (chat.stream_options?.include_usage) {
    const { prompt, cached_tokens, completion } = countsOf(reply, promptTokens);
    const usage = { prompt_tokens: prompt, completion_tokens: completion, prompt_tokens_details: { cached_tokens } };
    yield { ...head, choices: [], usage };
  }
  yield DONE;
}
