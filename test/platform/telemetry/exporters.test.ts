import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../../src/platform/config/config.ts';
import { startExporters } from '../../../src/platform/telemetry/exporters.ts';
import { createLog } from '../../../src/platform/telemetry/log.ts';
import { metrics } from '../../../src/platform/telemetry/metrics.ts';
import { idGenerator, Span } from '../../../src/platform/telemetry/span.ts';
import { createWorld } from '../../support/hango.ts';
import { startReceiver } from '../../support/otlp.ts';
import { scratchDir } from '../../support/postgres.ts';
import { stopAll } from '../../support/server-process.ts';
import { everythingSent, INPUT, named, OUTPUT, serve } from './rig.ts';

const world = await createWorld();
afterAll(async () => {
  await stopAll();
  await world.model.close();
});

async function receiver() {
  const started = await startReceiver();
  onTestFinished(() => started.close());
  return started;
}

test("settings in .env work, `all` shows a member's words, and SIGTERM flushes", async () => {
  const [langfuse, collector, folder] = [await receiver(), await receiver(), scratchDir()];
  const settings = {
    ...langfuse.langfuseEnv,
    HANGO_TRACE_CONTENT: 'all',
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-team=home',
    OTEL_SERVICE_NAME: 'attic',
  };
  const lines = Object.entries(settings).map((pair) => pair.join('='));
  writeFileSync(join(folder, '.env'), lines.join('\n'));
  const hango = await serve(world, {}, folder);
  const member = await hango.member();
  await member.run({ agent_id: (await member.get('/v1/agents')).data[0].id, input: 'member-question' });
  expect(await hango.stop()).toMatchObject({ code: 0 });

  expect(named(langfuse.spans, 'api run')).toMatchObject([{ [INPUT]: 'member-question', [OUTPUT]: 'ok' }]);
  expect(collector.spans[0].resource['service.name']).toBe('attic');
  expect(collector.requests[0].headers['x-team']).toBe('home');
  // The interval is a minute, so only the flush can have sent this.
  expect(collector.metrics.get('hango.runs')).toMatchObject([{ value: 1 }]);
  expect(hango.logs().filter(({ level }) => level >= 40)).toEqual([]);
});

test("`none` hides the owner's words too, and a wrong key is logged once, without the key", async () => {
  const [langfuse, collector] = [await receiver(), await receiver()];
  const hango = await serve(world, {
    ...langfuse.langfuseEnv,
    LANGFUSE_SECRET_KEY: 'sk-lf-wrong',
    HANGO_TRACE_CONTENT: 'none',
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  });
  world.model.queue({ calls: [{ name: 'memory_save', input: { text: 'PRIVATE' } }] }, 'PRIVATE');
  await hango.admin.run({ agent_id: await hango.agent(), input: 'PRIVATE' });
  await hango.line(/could not be exported/);
  await hango.stop();

  expect(collector.spans).toHaveLength(6);
  expect(everythingSent(langfuse, collector)).not.toMatch(/PRIVATE|observation\.(input|output)/);
  expect(langfuse.requests[0].status).toBe(401);
  expect(hango.logs().filter(({ level }) => level >= 40)).toMatchObject([{ code: '401' }]);
  expect(hango.stderr()).not.toContain('sk-lf-wrong');
});

test('a Langfuse that is down and a collector that hangs hold up no run and no exit', async () => {
  const [langfuse, collector] = [await startReceiver(), await receiver()];
  await langfuse.close();
  collector.hang();
  const hango = await serve(world, {
    ...langfuse.langfuseEnv,
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    // Whatever waited for an export would outlast the test.
    OTEL_EXPORTER_OTLP_TIMEOUT: '600000',
    OTEL_METRIC_EXPORT_INTERVAL: '100',
  });
  const agent_id = await hango.agent();
  await hango.admin.run({ agent_id });
  await collector.until(() => collector.requests.some(({ path }) => path === '/v1/traces'));
  expect(await hango.admin.run({ agent_id })).toMatchObject({ status: 'succeeded' });
  expect(await hango.stop()).toMatchObject({ code: 0 });
});

test('the SDK adds no exporter, no facts about the host and no output of its own', async () => {
  const [langfuse, collector] = [await receiver(), await receiver()];
  const hango = await serve(world, {
    ...langfuse.langfuseEnv,
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_TRACES_EXPORTER: 'none',
    OTEL_METRICS_EXPORTER: 'none',
    OTEL_LOGS_EXPORTER: 'console',
    OTEL_LOG_LEVEL: 'all',
    OTEL_NODE_RESOURCE_DETECTORS: 'host,os,process',
  });
  await hango.admin.run({ agent_id: await hango.agent(), input: 'PRIVATE' });
  const { stdout, stderr } = await hango.stop();

  expect(Object.keys(langfuse.spans[0].resource)).toEqual(['service.name', 'service.version']);
  expect(collector.requests).toEqual([]);
  expect(stdout + stderr).not.toMatch(/PRIVATE|opentelemetry|OTLP/);
});

test('apps that follow one another in a process each flush to their own collector, though Langfuse refuses', async () => {
  const langfuse = await receiver();
  for (const name of ['first', 'second']) {
    const collector = await receiver();
    const { telemetry, env } = parseConfig({
      ...langfuse.langfuseEnv,
      LANGFUSE_SECRET_KEY: 'sk-lf-wrong',
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    });
    const stop = startExporters(telemetry, env, await createLog('silent'));
    const parent = { traceId: idGenerator.generateTraceId(), spanId: idGenerator.generateSpanId() };
    Span.under(parent, name, { attributes: {}, withContent: false }, {}).end();
    metrics.runs.add(1);
    await stop();

    expect(collector.spans).toMatchObject([{ name }]);
    expect(collector.metrics.get('hango.runs')).toMatchObject([{ value: 1 }]);
  }
});
