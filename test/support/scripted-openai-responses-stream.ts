import { randomUUID } from 'node:crypto';
import type { MessageReply } from './scripted-model-stream.ts';
import { encrypt, isReasoningModel, type ResponsesBody } from './scripted-openai-responses-request.ts';
import { countsOf } from './scripted-openai-stream.ts';

type StreamEvent = { type: string; [field: string]: unknown };
type Item = { type: string; id: string; [field: string]: unknown };

const INCOMPLETE_REASONS: Record<string, string> = { max_tokens: 'max_output_tokens', refusal: 'content_filter' };

const newId = (kind: string) => `${kind}_${randomUUID().replaceAll('-', '')}`;

/** One event as the Responses API frames it. */
export const eventFrame = (event: StreamEvent) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

export function responseFrames(reply: MessageReply, sent: ResponsesBody, promptTokens: number): string[] {
  return [...eventsOf(reply, sent, promptTokens)].map((event, sequence_number) =>
    eventFrame({ ...event, sequence_number }),
  );
}

function* eventsOf(reply: MessageReply, sent: ResponsesBody, promptTokens: number): Generator<StreamEvent> {
  const texts = [reply.text ?? []].flat();
  const calls = reply.calls ?? [];
  const output: Item[] = [];
  const head = { id: newId('resp'), object: 'response', model: sent.model, status: 'in_progress', usage: null };
  const added = (item: Item) => ({ type: 'response.output_item.added', output_index: output.length, item });
  const done = (item: Item) => ({ type: 'response.output_item.done', output_index: output.push(item) - 1, item });
  const inside = ({ id }: Item, type: string, fields: object) => ({
    type: `response.${type}`,
    item_id: id,
    output_index: output.length,
    ...fields,
  });

  yield { type: 'response.created', response: { ...head, output: [] } };
  yield { type: 'response.in_progress', response: { ...head, output: [] } };
  if (isReasoningModel(sent.model)) {
    const item = { type: 'reasoning', id: newId('rs'), summary: [] };
    yield added(item);
    yield done({ ...item, content: [], encrypted_content: encrypt(sent.model, item.id) });
  }

  const phase = isReasoningModel(sent.model) ? (calls.length > 0 ? 'commentary' : 'final_answer') : undefined;
  const message = { type: 'message', id: newId('msg'), role: 'assistant', status: 'in_progress', content: [], phase };
  const part = { type: 'output_text', text: texts.join(''), annotations: [] };
  if (texts.length > 0) {
    yield added(message);
    yield inside(message, 'content_part.added', { content_index: 0, part: { ...part, text: '' } });
  }
  for (const delta of texts) yield inside(message, 'output_text.delta', { content_index: 0, delta });
  if (reply.streamError) yield { type: 'error', error: { type: reply.streamError, message: 'Scripted failure' } };
  if (reply.streamError || reply.cut === 'text') return;
  if (texts.length > 0) {
    yield inside(message, 'output_text.done', { content_index: 0, text: part.text });
    yield inside(message, 'content_part.done', { content_index: 0, part });
    yield done({ ...message, status: 'completed', content: [part] });
  }

  for (const call of calls) {
    const json = JSON.stringify(call.input ?? {});
    const start = json.slice(0, Math.floor(json.length / 2));
    const item = { type: 'function_call', id: newId('fc'), call_id: call.id ?? newId('call'), name: call.name };
    yield added({ ...item, status: 'in_progress', arguments: '' });
    yield inside(item, 'function_call_arguments.delta', { delta: start });
    if (reply.cut === 'call') return;
    if (reply.stopReason === 'max_tokens' && call === calls.at(-1)) {
      yield done({ ...item, status: 'incomplete', arguments: start });
      break;
    }
    yield inside(item, 'function_call_arguments.delta', { delta: json.slice(start.length) });
    yield inside(item, 'function_call_arguments.done', { name: call.name, arguments: json });
    yield done({ ...item, status: 'completed', arguments: json });
  }

  const { prompt, cached_tokens, completion } = countsOf(reply, promptTokens);
  const usage = {
    input_tokens: prompt,
    input_tokens_details: { cached_tokens },
    output_tokens: completion,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: prompt + completion,
  };
  const reason = INCOMPLETE_REASONS[reply.stopReason ?? ''];
  const status = reason ? 'incomplete' : 'completed';
  const response = { ...head, status, output, usage, incomplete_details: reason ? { reason } : null };
  yield { type: `response.${status}`, response };
}
