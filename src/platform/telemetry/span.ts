import { randomUUID } from 'node:crypto';
import {
  type Attributes,
  type Context,
  ROOT_CONTEXT,
  SpanStatusCode,
  TraceFlags,
  type Span as TracerSpan,
  trace,
} from '@opentelemetry/api';
import { cleanJson, truncate } from '../text/text.ts';

/** Each input and output is cut at this length, which bounds the memory of spans that wait to be exported. */
const LONGEST_CONTENT = 16_000;

export interface SpanIds {
  traceId: string;
  spanId: string;
}

/** What all spans of a trace share: their attributes, and whether they may hold what people and models wrote. */
export interface TraceScope {
  attributes: Attributes;
  withContent: boolean;
}

let assigned: SpanIds | undefined;

/** For the tracer provider: random ids, except while `Span.root` assigns them. */
export const idGenerator = {
  generateTraceId: (): string => assigned?.traceId ?? newTraceId(),
  generateSpanId: (): string => assigned?.spanId ?? newTraceId().slice(16),
};

export function newTraceId(): string {
  return randomUUID().replaceAll('-', '');
}

/** The ids in a W3C `traceparent` header; undefined for a malformed one, which is to be ignored. */
export function parseTraceparent(header: string | undefined): SpanIds | undefined {
  const [, traceId, spanId] =
    /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-[\da-f]{2}(?:-|$)/.exec(header ?? '') ?? [];
  return traceId && spanId ? { traceId, spanId } : undefined;
}

/** A step of a run. Parents are passed by hand, so tracing costs nothing while no exporter is set. Times are in epoch milliseconds. */
export class Span {
  readonly #span: TracerSpan;

  private constructor(
    name: string,
    parent: Context,
    private readonly scope: TraceScope,
    attributes: Attributes,
    startTime?: number,
  ) {
    // A start from the database's clock can be slightly in the future, which would show spans in the wrong order.
    const start = startTime && Math.min(startTime, Date.now());
    this.#span = trace.getTracer('hango').startSpan(name, { startTime: start }, parent);
    this.#span.setAttributes({ ...scope.attributes, ...attributes });
  }

  /** A span whose ids were fixed beforehand, so that other nodes could put spans under it before it is recorded. */
  static root(
    name: string,
    ids: SpanIds,
    parentSpanId: string | null,
    scope: TraceScope,
    attributes: Attributes,
    startTime: number,
  ): Span {
    const parent = parentSpanId ? remote({ ...ids, spanId: parentSpanId }) : ROOT_CONTEXT;
    // The caller's span may never reach Langfuse, which lists a trace only if it has a span that counts as a root.
    const marked = parentSpanId ? { ...attributes, 'langfuse.internal.is_app_root': true } : attributes;
    assigned = ids;
    try {
      return new Span(name, parent, scope, marked, startTime);
    } finally {
      assigned = undefined;
    }
  }

  static under(parent: SpanIds, name: string, scope: TraceScope, attributes: Attributes, startTime?: number): Span {
    return new Span(name, remote(parent), scope, attributes, startTime);
  }

  child(name: string, attributes: Attributes, startTime?: number): Span {
    return new Span(name, trace.setSpan(ROOT_CONTEXT, this.#span), this.scope, attributes, startTime);
  }

  get recording(): boolean {
    return this.#span.isRecording();
  }

  set(attributes: Attributes): void {
    this.#span.setAttributes(attributes);
  }

  /** The only way for content onto a span. `read` is not called unless the trace may hold content. */
  content(side: 'input' | 'output', read: () => unknown): this {
    const value = this.scope.withContent && this.recording ? read() : null;
    if (value === null || value === undefined) return this;
    const text = typeof value === 'string' ? value : cleanJson(value);
    this.#span.setAttribute(`langfuse.observation.${side}`, truncate(text, LONGEST_CONTENT).toWellFormed());
    return this;
  }

  /** Ends the span. A failure is recorded by its code, because an error's message could quote content. */
  end(errorCode?: string): void {
    if (errorCode)
      this.#span.setAttribute('error.type', errorCode).setStatus({ code: SpanStatusCode.ERROR, message: errorCode });
    this.#span.end();
  }
}

function remote(ids: SpanIds): Context {
  return trace.setSpanContext(ROOT_CONTEXT, { ...ids, traceFlags: TraceFlags.SAMPLED, isRemote: true });
}
