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

/** Of each input and output. It bounds the memory that waiting spans hold. */
const LONGEST_CONTENT = 16_000;

export interface SpanIds {
  traceId: string;
  spanId: string;
}

/** What every span of a trace has. */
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
    // A start that comes from the database's clock can lie just ahead, and would put a wait after the work that follows it.
    const start = startTime && Math.min(startTime, Date.now());
    // Attributes that are given at the start get copied three times.
    this.#span = trace
      .getTracer('hango')
      .startSpan(name, { startTime: start }, parent)
      .setAttributes(scope.attributes)
      .setAttributes(attributes);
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
    assigned = ids;
    try {
      return new Span(
        name,
        parentSpanId ? remote({ ...ids, spanId: parentSpanId }) : ROOT_CONTEXT,
        scope,
        // The caller's span may never reach Langfuse, which lists a trace only if it has a span that counts as a root.
        parentSpanId ? { ...attributes, 'langfuse.internal.is_app_root': true } : attributes,
        startTime,
      );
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

  /** Takes a code, never a message, which could quote content. */
  end(errorCode?: string): void {
    if (errorCode)
      this.#span.setAttribute('error.type', errorCode).setStatus({ code: SpanStatusCode.ERROR, message: errorCode });
    this.#span.end();
  }
}

function remote(ids: SpanIds): Context {
  return trace.setSpanContext(ROOT_CONTEXT, { ...ids, traceFlags: TraceFlags.SAMPLED, isRemote: true });
}
