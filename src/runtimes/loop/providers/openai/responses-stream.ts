import type { Response, ResponseOutputItem, ResponseStreamEvent } from 'openai/resources/responses/responses';
import type { Block } from '../../../../core/sessions/message.ts';
import type { CallUsage, ProviderCall, ProviderResult } from '../../provider.ts';
import { type ApiError, parseApiError } from '../api-errors.ts';
import type { EventReader } from '../transport.ts';
import type { Repairs } from './repairs.ts';
import { responseOf, toolCallOf, UsageMeter } from './response.ts';
import { MESSAGE_BREAK, storedBlock } from './responses-request.ts';

/** One item of a response's output, as far as it has come. */
interface PartialItem {
  item?: ResponseOutputItem;
  isDone: boolean;
  /** A blank line that goes before the text, if an earlier message of the response has text too. */
  separator: string;
  text: string;
  refusal: string;
}

/** The error codes of a failed response for which a retry would fail too. */
const REFUSAL_CODE = /\b(invalid_\w+|\w*image_\w+|\w+_policy|data_residency_mismatch)\b/;

/** An error inside a stream has no status, so it gets 500 and is retried. This gives a refusal the status 400. */
export function withStatusOfCode(error: ApiError): ApiError {
  return error.status === 500 && REFUSAL_CODE.test(error.codes) ? { ...error, status: 400 } : error;
}

/** Assembles one streamed response, passing its text on as it comes. */
export class ResponseReader implements EventReader {
  /** By `output_index`. */
  readonly #partials = new Map<number, PartialItem>();
  readonly #meter: UsageMeter;

  constructor(
    private readonly call: ProviderCall,
    private readonly repairs: Repairs,
  ) {
    this.#meter = new UsageMeter(call);
  }

  take(data: string): ProviderResult | ApiError | undefined {
    if (data.trim() === '[DONE]') return undefined;
    const event = JSON.parse(data) as ResponseStreamEvent;
    if (event.type === 'error' || ('error' in event && event.error)) return parseApiError(data);
    if ('response' in event) return this.#update(event.type, event.response);
    if ('delta' in event) this.#meter.add(event.delta);
    if (event.type === 'response.output_item.added') this.#partial(event.output_index).item = event.item;
    else if (event.type === 'response.output_item.done') this.#complete(event.output_index, event.item);
    else if (event.type === 'response.output_text.delta') this.#addText(this.#partial(event.output_index), event.delta);
    else if (event.type === 'response.refusal.delta') this.#partial(event.output_index).refusal += event.delta;
    return undefined;
  }

  /** Undefined until there is output: OpenAI refuses some requests after `response.created`, and does not bill them. */
  usage(): CallUsage | undefined {
    return this.#partials.size > 0 || this.#meter.counts ? this.#meter.usage() : undefined;
  }

  #update(type: ResponseStreamEvent['type'], response: Response): ProviderResult | ApiError | undefined {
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
    if (output.length >= this.#partials.size) for (const [index, item] of output.entries()) this.#complete(index, item);
    const isIncomplete = type === 'response.incomplete' || response.status === 'incomplete';
    const reason = incomplete_details?.reason === 'content_filter' ? 'refusal' : 'max_tokens';
    const refusal = [...this.#partials.values()].map((partial) => partial.refusal).join('');
    return responseOf(this.#meter.usage(), this.#blocks(), refusal, isIncomplete ? reason : undefined);
  }

  #partial(index: number): PartialItem {
    const partial = this.#partials.get(index) ?? { isDone: false, separator: '', text: '', refusal: '' };
    this.#partials.set(index, partial);
    return partial;
  }

  #complete(index: number, item: ResponseOutputItem): void {
    const partial = this.#partial(index);
    // A reasoning item comes twice, at its own end and at the response's, and only one may have the encrypted content.
    if (item.type !== 'reasoning' || item.encrypted_content || !partial.isDone) partial.item = item;
    partial.isDone = true;
    if (item.type !== 'message') return;
    partial.refusal ||= item.content.map((part) => (part.type === 'refusal' ? part.refusal : '')).join('');
    const text = item.content.map((part) => (part.type === 'output_text' ? part.text : '')).join('');
    if (text.startsWith(partial.text)) this.#addText(partial, text.slice(partial.text.length));
  }

  #addText(partial: PartialItem, delta: string): void {
    if (!delta) return;
    const separator = !partial.text && [...this.#partials.values()].some(({ text }) => text) ? MESSAGE_BREAK : '';
    partial.separator += separator;
    partial.text += delta;
    this.call.onText(separator + delta);
  }

  /** In the order of the output. Null stands for a call that is malformed or unfinished. */
  #blocks(): (Block | null)[] {
    const { model } = this.call;
    const partials = [...this.#partials].sort(([a], [b]) => a - b).map(([, partial]) => partial);
    const blocks = partials.flatMap(({ item, isDone, separator, text }): (Block | null)[] => {
      if (item?.type === 'function_call') return [isDone ? toolCallOf(item.call_id, item.name, item.arguments) : null];
      if (item?.type === 'reasoning') {
        const { type, id, encrypted_content } = item;
        const summary = item.summary ?? [];
        return isDone && encrypted_content ? [storedBlock(model, { type, id, summary, encrypted_content })] : [];
      }
      if (!text) return [];
      const phase = item?.type === 'message' && item.phase;
      return [
        ...(phase ? [storedBlock(model, { type: 'phase', phase })] : []),
        { type: 'text', text: separator + text },
      ];
    });
    return this.repairs.omitReasoning ? [storedBlock(model, { type: 'reasoning_refused' }), ...blocks] : blocks;
  }
}
