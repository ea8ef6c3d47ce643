import {
  type Attributes,
  type Context,
  ROOT_CONTEXT,
  SpanStatusCode,
  TraceFlags,
  type Span as TracerSpan,
  trace,
} from '@opentelemetry/api';

const tracer = trace.getTracer('hango');

/** A step of a run. Parents are passed by hand, so tracing costs nothing while no exporter is set. */
export class Span {
  readonly #span: TracerSpan;
  readonly #shared: Attributes;

  private constructor(name: string, parent: Context, shared: Attributes, attributes: Attributes, startTime?: number) {
    this.#span = tracer.startSpan(name, { attributes: { ...shared, ...attributes }, startTime }, parent);
    this.#shared = shared;
  }

  /** Opens a span in a run's trace. `shared` goes on it and on everything below it. */
  static open(name: string, parent: { traceId: string; spanId: string }, shared: Attributes, own: Attributes): Span {
    const context = trace.setSpanContext(ROOT_CONTEXT, { ...parent, traceFlags: TraceFlags.SAMPLED, isRemote: true });
    return new Span(name, context, shared, own);
  }

  /** `startTime` is in epoch milliseconds, for a step that is recorded after the fact. */
  child(name: string, attributes: Attributes, startTime?: number): Span {
    return new Span(name, trace.setSpan(ROOT_CONTEXT, this.#span), this.#shared, attributes, startTime);
  }

  set(attributes: Attributes): void {
    this.#span.setAttributes(attributes);
  }

  /** Takes a code, never a message, which could quote content. */
  end(errorCode?: string): void {
    if (errorCode)
      this.#span.setAttribute('error.type', errorCode).setStatus({ code: SpanStatusCode.ERROR, message: errorCode });
    this.#span.end();
  }
}
