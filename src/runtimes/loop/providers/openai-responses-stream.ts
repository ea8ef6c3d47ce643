import type { Response, ResponseOutputItem, ResponseStreamEvent } from 'openai/resources/responses/responses';
import type { Block } from '../../../core/sessions/message.ts';
import type { ModelCall, Reply, Usage } from '../provider.ts';
import { type ApiError, parseApiError } from './api-errors.ts';
import { answerOf, UsageMeter } from './openai-answer.ts';
import { toolCallsOf } from './openai-calls.ts';
import type { Repairs } from './openai-repairs.ts';
import { keptBlock, MESSAGE_BREAK } from './openai-responses-request.ts';
import type { EventReader } from './transport.ts';

/** One item of a response's output, as far as it has come. */
interface Draft {
  item?: ResponseOutputItem;
  isDone: boolean;
  /** A break, if an earlier message has text. */
  lead: string;
  text: string;
  refusal: string;
}

/** The codes, among those of a failed response, that no second try would mend. */
const REFUSAL_CODE = /\b(invalid_\w+|\w*image_\w+|\w+_policy|data_residency_mismatch)\b/;

/** An error inside a stream has a code and no status, and so counts as an outage unless it is given one. */
export function withStatusOfCode(error: ApiError): ApiError {
  const codes = error.text.replace(error.message, '');
  return error.status === 500 && REFUSAL_CODE.test(codes) ? { ...error, status: 400 } : error;
}

/** Assembles one streamed response, passing its text on as it comes. */
export class ResponseReader implements EventReader {
  /** By `output_index`. */
  readonly #drafts = new Map<number, Draft>();
  readonly #meter: UsageMeter;
  #hasText = false;

  constructor(
    private readonly call: ModelCall,
    private readonly repairs: Repairs,
  ) {
    this.#meter = new UsageMeter(call);
  }

  take(data: string): Reply | ApiError | undefined {
    if (data.trim() === '[DONE]') return undefined;
    const event = JSON.parse(data) as ResponseStreamEvent;
    if (event.type === 'error' || ('error' in event && event.error)) return parseApiError(data);
    if ('response' in event) return this.#update(event.type, event.response);
    if ('delta' in event) this.#meter.add(event.delta);
    if (event.type === 'response.output_item.added') this.#draft(event.output_index).item = event.item;
    else if (event.type === 'response.output_item.done') this.#complete(event.output_index, event.item);
    else if (event.type === 'response.output_text.delta') this.#say(this.#draft(event.output_index), event.delta);
    else if (event.type === 'response.refusal.delta') this.#draft(event.output_index).refusal += event.delta;
    return undefined;
  }

  /** Undefined until the model begins. OpenAI refuses some requests after `response.created`, and bills none of those. */
  usage(): Usage | undefined {
    return this.#drafts.size > 0 || this.#meter.counts ? this.#meter.usage() : undefined;
  }

  #update(type: ResponseStreamEvent['type'], response: Response): Reply | ApiError | undefined {
    const { model, usage, error, incomplete_details } = response;
    if (model) this.#meter.model = model;
    if (usage?.input_tokens)
      this.#meter.counts = {
        prompt: usage.input_tokens,
        output: usage.output_tokens,
        cache: usage.input_tokens_details,
      };
    if (type === 'response.failed') return parseApiError(JSON.stringify({ error }));
    if (type !== 'response.completed' && type !== 'response.incomplete') return undefined;

    // The last event repeats the output, and may add to it. Some gateways leave it empty.
    const output = response.output ?? [];
    if (output.length >= this.#drafts.size) for (const [index, item] of output.entries()) this.#complete(index, item);
    const isIncomplete = type === 'response.incomplete' || response.status === 'incomplete';
    const reason = incomplete_details?.reason === 'content_filter' ? 'refusal' : 'max_tokens';
    const refusal = [...this.#drafts.values()].map((draft) => draft.refusal).join('');
    return answerOf(this.#meter.usage(), this.#blocks(), refusal, isIncomplete ? reason : undefined);
  }

  #draft(index: number): Draft {
    const draft = this.#drafts.get(index) ?? { isDone: false, lead: '', text: '', refusal: '' };
    this.#drafts.set(index, draft);
    return draft;
  }

  #complete(index: number, item: ResponseOutputItem): void {
    const draft = this.#draft(index);
    // A reasoning item's content may come with either of its two copies.
    if (item.type !== 'reasoning' || item.encrypted_content || !draft.isDone) draft.item = item;
    draft.isDone = true;
    if (item.type !== 'message') return;
    draft.refusal ||= item.content.map((part) => (part.type === 'refusal' ? part.refusal : '')).join('');
    const text = item.content.map((part) => (part.type === 'output_text' ? part.text : '')).join('');
    if (text.startsWith(draft.text)) this.#say(draft, text.slice(draft.text.length));
  }

  #say(draft: Draft, delta: string): void {
    if (!delta) return;
    const lead = this.#hasText && !draft.text ? MESSAGE_BREAK : '';
    this.#hasText = true;
    draft.lead += lead;
    draft.text += delta;
    this.call.onText(lead + delta);
  }

  /** In the order of the output. Null stands for a call that is malformed or unfinished. */
  #blocks(): (Block | null)[] {
    const { model } = this.call;
    const drafts = [...this.#drafts].sort(([a], [b]) => a - b).map(([, draft]) => draft);
    const calls = toolCallsOf(
      drafts.flatMap(({ item, isDone }) =>
        item?.type === 'function_call' && isDone ? [{ id: item.call_id, name: item.name, json: item.arguments }] : [],
      ),
    );
    const blocks = drafts.flatMap(({ item, isDone, lead, text }): (Block | null)[] => {
      if (item?.type === 'function_call') return [isDone ? (calls.shift() ?? null) : null];
      if (item?.type === 'reasoning') {
        const { type, id, encrypted_content } = item;
        const summary = item.summary ?? [];
        return isDone && encrypted_content ? [keptBlock(model, { type, id, summary, encrypted_content })] : [];
      }
      if (!text) return [];
      const phase = item?.type === 'message' && item.phase;
      return [...(phase ? [keptBlock(model, { type: 'phase', phase })] : []), { type: 'text', text: lead + text }];
    });
    return this.repairs.has('omitReasoning') ? [keptBlock(model, { type: 'reasoning_refused' }), ...blocks] : blocks;
  }
}
