import { trace } from '@opentelemetry/api';
import { tracing } from '@opentelemetry/sdk-node';
import { expect, test } from 'vitest';
import { idGenerator, Span } from '../../../src/platform/telemetry/span.ts';

test('a span never starts in the future', () => {
  const { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } = tracing;
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  const parent = { traceId: idGenerator.generateTraceId(), spanId: idGenerator.generateSpanId() };
  Span.under(parent, 'queue', { attributes: {}, withContent: false }, {}, Date.now() + 60_000).end();
  const [seconds] = exporter.getFinishedSpans()[0].startTime;
  expect(seconds * 1000).toBeLessThanOrEqual(Date.now());
});
