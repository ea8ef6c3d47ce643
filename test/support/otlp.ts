import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { decodeProtobuf, REQUESTS } from './otlp-protobuf.ts';

type Json = ReturnType<typeof JSON.parse>;
export type Receiver = Awaited<ReturnType<typeof startReceiver>>;

export interface ExportedSpan {
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  name: string;
  /** In epoch milliseconds. */
  start: number;
  end: number;
  failed: boolean;
  attributes: Record<string, Json>;
  resource: Record<string, Json>;
}

interface Point {
  attributes: Record<string, Json>;
  /** For a histogram, its count. */
  value: number;
}

const KEYS = { LANGFUSE_PUBLIC_KEY: 'pk-lf-dummy-public', LANGFUSE_SECRET_KEY: 'sk-lf-dummy-secret' };
const LANGFUSE_ROUTE = '/api/public/otel/v1/traces';
const SIGNALS: Record<string, keyof typeof REQUESTS | undefined> = {
  [LANGFUSE_ROUTE]: 'traces',
  '/v1/traces': 'traces',
  '/v1/metrics': 'metrics',
};
const PATIENCE_MS = 15_000;

/** A stand-in on loopback for Langfuse and for an OTLP collector. With `decode` off it only counts requests. */
export async function startReceiver({ decode = true } = {}) {
  const spans: ExportedSpan[] = [];
  const metrics = new Map<string, Point[]>();
  const requests: { path: string; headers: IncomingHttpHeaders; body: string; status: number }[] = [];
  const changes = new EventEmitter().setMaxListeners(0);
  let hanging = false;

  function accept({ method, url = '', headers }: IncomingMessage, body: Buffer): number {
    const signal = SIGNALS[url];
    if (!signal) return 404;
    if (method !== 'POST') return 405;
    if (url === LANGFUSE_ROUTE && headers.authorization !== `Basic ${btoa(Object.values(KEYS).join(':'))}`) return 401;
    const isJson = headers['content-type'] === 'application/json';
    if (!isJson && headers['content-type'] !== 'application/x-protobuf') return 400;
    if (!decode) return 200;
    try {
      const request = isJson ? JSON.parse(body.toString()) : decodeProtobuf(body, REQUESTS[signal]);
      if (signal === 'traces') spans.push(...spansOf(request));
      else for (const [name, points] of metricsOf(request)) metrics.set(name, points);
      return 200;
    } catch {
      return 400;
    }
  }

  const server = createServer((request, response) => {
    buffer(request)
      .then((sent) => {
        const { url: path = '', headers } = request;
        const body = headers['content-encoding'] === 'gzip' ? gunzipSync(sent) : sent;
        const status = hanging ? 0 : accept(request, body);
        requests.push({ path, headers, body: decode ? body.toString() : '', status });
        changes.emit('change');
        if (status) response.writeHead(status).end();
      })
      .catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  /** The first truthy value of `find`, which is asked now and after every request. */
  async function until<T>(find: () => T): Promise<NonNullable<T>> {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    for (;;) {
      const found = find();
      if (found) return found;
      await once(changes, 'change', { signal });
    }
  }

  return {
    url,
    /** The settings that make this hango's Langfuse. */
    langfuseEnv: { ...KEYS, LANGFUSE_BASE_URL: url },
    /** `status` is 0 for one that got no answer. */
    requests,
    spans,
    /** The latest points of each metric. */
    metrics,
    until,
    /** A run's spans in the order of their starts, once its root has come. */
    async trace({ id }: { id: string }): Promise<ExportedSpan[]> {
      const ofRun = () => spans.filter(({ attributes }) => attributes['hango.run.id'] === id);
      await until(() => ofRun().some(({ attributes }) => attributes['hango.run.origin']));
      return ofRun().toSorted((a, b) => a.start - b.start);
    },
    /** From now on, takes requests and never answers. */
    hang(): void {
      hanging = true;
    },
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

/** Depth first, each span with its depth. As in Langfuse, a root has no parent or is marked as one. */
export function spanTree(spans: ExportedSpan[]): (ExportedSpan & { depth: number })[] {
  const walk = (span: ExportedSpan, depth: number): ReturnType<typeof spanTree> => [
    { ...span, depth },
    ...spans.filter(({ parentSpanId }) => parentSpanId === span.spanId).flatMap((child) => walk(child, depth + 1)),
  ];
  const roots = spans.filter((span) => !span.parentSpanId || span.attributes['langfuse.internal.is_app_root'] === true);
  const tree = roots.flatMap((root) => walk(root, 0));
  const stray = spans.find(({ spanId }) => !tree.some((span) => span.spanId === spanId));
  if (stray) throw new Error(`the span "${stray.name}" is under no root`);
  return tree;
}

function spansOf({ resourceSpans = [] }: Json): ExportedSpan[] {
  return resourceSpans.flatMap(({ resource, scopeSpans }: Json) =>
    scopeSpans
      .flatMap((scope: Json) => scope.spans)
      .map((span: Json) => ({
        traceId: span.traceId,
        spanId: span.spanId,
        parentSpanId: span.parentSpanId || undefined,
        name: span.name,
        start: Number(span.startTimeUnixNano) / 1e6,
        end: Number(span.endTimeUnixNano) / 1e6,
        failed: span.status?.code === 2,
        attributes: attributesOf(span),
        resource: attributesOf(resource),
      })),
  );
}

function metricsOf({ resourceMetrics }: Json): [string, Point[]][] {
  return resourceMetrics
    .flatMap(({ scopeMetrics }: Json) => scopeMetrics)
    .flatMap(({ metrics }: Json) => metrics)
    .map(({ name, gauge, sum, histogram }: Json) => [
      name,
      (gauge ?? sum ?? histogram).dataPoints.map((point: Json) => ({
        attributes: attributesOf(point),
        value: Number(point.asDouble ?? point.asInt ?? point.count),
      })),
    ]);
}

function attributesOf({ attributes = [] }: Json): Record<string, Json> {
  return Object.fromEntries(attributes.map(({ key, value }: Json) => [key, plain(value)]));
}

function plain({ stringValue, boolValue, intValue, doubleValue, arrayValue }: Json): Json {
  if (intValue !== undefined) return Number(intValue);
  return stringValue ?? boolValue ?? doubleValue ?? arrayValue?.values.map(plain);
}
