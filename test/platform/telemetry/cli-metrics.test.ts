import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { writeFakeClaude } from '../../support/fake-claude.ts';
import { createWorld } from '../../support/hango.ts';
import { startReceiver } from '../../support/otlp.ts';
import { stopAll } from '../../support/server-process.ts';
import { everythingSent, type Node, serve } from './rig.ts';

const collector = await startReceiver();
const world = await createWorld({ cli: true });
const env = {
  OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: 'http/json',
  OTEL_METRIC_EXPORT_INTERVAL: '100',
};

afterAll(async () => {
  await stopAll();
  await Promise.all([collector.close(), world.model.close()]);
});

function reaches(name: string, value: number, attributes = {}) {
  return expect.poll(() => collector.metrics.get(`hango.claudecli.${name}`)).toContainEqual({ attributes, value });
}

async function cancelInMidAnswer({ admin }: Node, body: object) {
  const run = await admin.start(body);
  await run.until('text-delta');
  await admin.post(`/v1/runs/${run.id}/cancel`);
  return run.finish();
}

describe('a CLI that misbehaves', () => {
  const fake = writeFakeClaude();
  let hango: Node;
  let agent_id: string;
  beforeAll(async () => {
    hango = await serve(world, { ...env, HANGO_CLAUDE_CLI_PATH: fake.path });
    agent_id = await hango.agent('claude_cli');
  });
  afterAll(() => hango.stop());

  test('garbage is counted, as are the success and the process that stays', async () => {
    expect((await hango.admin.run({ agent_id, input: 'garbage' })).status).toBe('succeeded');
    await reaches('stream_parse_errors', 4);
    await reaches('exits', 1, { outcome: 'success' });
    await reaches('processes', 1);
  });

  test("a finished run's token is counted as unauthorized", async () => {
    const [{ url, authorization }] = fake.notes('authorization');
    expect((await fetch(url, { method: 'POST', headers: { authorization } })).status).toBe(401);
    await reaches('unauthorized', 1);
  });

  test('a turn that ignores its interrupt is killed', async () => {
    expect((await cancelInMidAnswer(hango, { agent_id, input: 'hang' })).status).toBe('cancelled');
    await reaches('exits', 1, { outcome: 'killed' });
  });

  test('a crash fails the spans, and logs the end of stderr under the run and trace', async () => {
    const run = await hango.admin.run({ agent_id, input: 'crash' });
    await reaches('exits', 1, { outcome: 'error' });
    const line = JSON.parse((await hango.line(/.*boom.*/))[0]);
    expect(line).toMatchObject({ level: 40, run_id: run.id, trace_id: run.trace_id, exit_code: 3 });
    expect(line.stderr.length).toBeLessThanOrEqual(8192);
    const failed = (await collector.trace(run)).filter((span) => span.failed);
    expect(failed.map(({ attributes }) => attributes['error.type'])).toEqual(Array(3).fill('cli_crashed'));
    expect(failed.find(({ name }) => name === 'claudecli.process')?.attributes['process.exit.code']).toBe(3);
    for (const { authorization } of fake.notes('authorization'))
      expect(hango.stderr() + everythingSent(collector)).not.toContain(authorization.replace('Bearer ', ''));
    expect(run.trace_url).toBeNull();
  });
});

test('the real CLI ends a turn as cancelled, and reports a session that it has lost', async () => {
  const settings = { ...env, HANGO_CLAUDE_CLI_IDLE: '0', HANGO_CLAUDE_CLI_ON_MISSING_SESSION: 'fail' };
  const hango = await serve(world, settings);
  const agent_id = await hango.agent('claude_cli');
  world.model.queue({ text: 'Slowly.', hold: new Promise(() => {}) }, 'Done.');
  await cancelInMidAnswer(hango, { agent_id });
  await reaches('exits', 1, { outcome: 'cancelled' });

  const { session_id } = await hango.admin.run({ agent_id });
  await reaches('exits', 1, { outcome: 'success' });
  await reaches('processes', 0);
  rmSync(join(world.claude.home, '.claude/projects'), { recursive: true });
  expect((await hango.admin.run({ session_id })).error.code).toBe('cli_session_missing');
  await reaches('exits', 1, { outcome: 'session_missing' });
});
