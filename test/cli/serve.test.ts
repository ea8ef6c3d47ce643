import { execFile } from 'node:child_process';
import { closeSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { tryLock } from '../../src/platform/postgres/lock.ts';
import { SUBSCRIPTION_TOKEN } from '../support/claude-wrapper.ts';
import { createClient } from '../support/client.ts';
import type { Env } from '../support/hango.ts';
import { scratchDir } from '../support/postgres.ts';
import { gate, type ScriptedModel, startScriptedModel } from '../support/scripted-model.ts';
import { printedKey, privateInstall, runHango, startServer, stopAll } from '../support/server-process.ts';

const NO_CLI = { HANGO_CLAUDE_CLI_ENABLED: undefined, HANGO_CLAUDE_CLI_OWNER_USER_ID: undefined };

let model: ScriptedModel;

beforeAll(async () => {
  model = await startScriptedModel();
});
afterEach(async () => {
  await stopAll();
  model.reset();
});
afterAll(() => model.close());

async function firstStart(env: Env) {
  const server = await startServer(env);
  const admin = createClient(() => server.url, await printedKey(server));
  const { data } = await admin.get('/v1/agents');
  const agents = Object.fromEntries(data.map(({ provider, id }) => [provider, id]));
  return { server, admin, agents };
}

/** Every process of a cluster holds the lock on its folder. */
async function clusterRuns({ HANGO_DATA_DIR }: { HANGO_DATA_DIR: string }) {
  const lock = await tryLock(join(HANGO_DATA_DIR, 'postgres'));
  if (lock !== undefined) closeSync(lock);
  return lock === undefined;
}

test('the first start prints a key and a request that works as printed; the second prints no key', async () => {
  const env = { ...privateInstall(model.url).env, ...NO_CLI };
  const { server, admin } = await firstStart(env);
  await server.line(/^ +-d /);
  const commands = server.stdout().match(/^ {2}.*/gm)!;
  model.queue('Hello yourself.');
  const { stdout } = await promisify(execFile)('sh', ['-c', commands.join('\n')], {
    env: { PATH: env.PATH, HOME: env.HOME },
  });
  expect(stdout).toContain('event: text-delta\ndata: {"text":"Hello yourself."}');
  expect(stdout).toMatch(/event: run-finished\ndata: .*"status":"succeeded"/);
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:[1-9]\d*$/);
  expect((await server.stop()).stdout.split(admin.key)).toHaveLength(2);

  const second = await startServer(env);
  const runs = await createClient(() => second.url, admin.key).get('/v1/runs');
  expect(runs.data).toMatchObject([{ output: 'Hello yourself.' }]);
  expect((await second.stop()).stdout.trim()).toBe(`hango is listening on ${second.url}`);
});

test('with no model it starts, and both the start and a run say what to set', async () => {
  const env = { ...privateInstall(model.url).env, ...NO_CLI, ANTHROPIC_API_KEY: undefined };
  const { server, admin, agents } = await firstStart(env);
  const run = await admin.run({ agent_id: agents.anthropic });
  expect(run).toMatchObject({ status: 'failed', error: { message: expect.stringContaining('ANTHROPIC_API_KEY') } });
  expect(model.requests).toEqual([]);
  expect((await server.stop()).stdout).toMatch(/No model is set up.*ANTHROPIC_API_KEY=.*HANGO_CLAUDE_CLI_ENABLED=/s);
});

describe('a start that cannot go on', () => {
  async function expectRefusal(env: Env, message: RegExp, cwd?: string) {
    const exit = await runHango(['serve'], env, cwd);
    expect(exit).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
    expect(exit.stderr).not.toMatch(/^\s+at /m);
  }

  test('names each wrong setting, from the environment or .env, before it makes anything', async () => {
    const { env } = privateInstall(model.url);
    const cwd = scratchDir();
    writeFileSync(join(cwd, '.env'), 'HANGO_RUN_DEADLINE=soon\n');
    await expectRefusal(
      { ...env, HANGO_MAX_CONCURRENT: 'many' },
      /HANGO_MAX_CONCURRENT must be a whole number.*\nHANGO_RUN_DEADLINE must be a duration such as/,
      cwd,
    );
    expect(existsSync(env.HANGO_DATA_DIR)).toBe(false);
  });

  test('names a taken port, stops the cluster, and keeps the key for the start that works', async () => {
    const { env } = privateInstall(model.url);
    const taken = new URL(model.url).host;
    await expectRefusal({ ...env, HANGO_ADDR: taken }, new RegExp(`${taken}: another program.*Set HANGO_ADDR`));
    expect(await clusterRuns(env)).toBe(false);
    const { admin } = await firstStart(env);
    expect(await admin.get('/v1/me')).toMatchObject({ id: env.HANGO_CLAUDE_CLI_OWNER_USER_ID });
  });

  test('names a missing CLI, and stops the cluster', async () => {
    const env = { ...privateInstall(model.url).env, HANGO_CLAUDE_CLI_PATH: join(scratchDir(), 'claude') };
    await expectRefusal(env, /HANGO_CLAUDE_CLI_PATH must name Claude Code.*npm install -g/);
    expect(await clusterRuns(env)).toBe(false);
  });
});

test('SIGTERM lets a short run finish on each runtime, then stops the CLI and the cluster', async () => {
  const { env, claude } = privateInstall(model.url);
  const { server, admin, agents } = await firstStart(env);
  const rest = gate();
  model.script(() => ({ text: ['Nearly ', 'done.'], hold: rest.promise }));
  const streams = await Promise.all([agents.anthropic, agents.claude_cli].map((agent_id) => admin.start({ agent_id })));
  for (const stream of streams) await stream.until('text-delta');

  const exited = server.stop();
  await server.line(/draining/);
  expect((await admin.request('GET', '/readyz')).status).toBe(503);
  expect(await clusterRuns(env)).toBe(true);
  rest.open();

  for (const stream of streams)
    expect(await stream.finish()).toMatchObject({ status: 'succeeded', text: 'Nearly done.' });
  expect(await exited).toMatchObject({ code: 0 });
  expect(await clusterRuns(env)).toBe(false);
  expect(() => process.kill(claude.launches().at(-1)!.pid, 0)).toThrow('ESRCH');
});

test('no key reaches a log, even at the debug level and when the model quotes it', async () => {
  const env = { ...privateInstall(model.url).env, HANGO_LOG_LEVEL: 'debug' };
  const { server, admin, agents } = await firstStart(env);
  const member = await admin.post('/v1/users', { name: 'Member' });
  const issued = await admin.post(`/v1/users/${member.id}/keys`);
  const wrongKey = 'dummy-wrong-key-0123456789';
  expect((await createClient(() => server.url, wrongKey).request('GET', '/v1/me')).status).toBe(401);
  expect((await admin.request('GET', `/nowhere?key=${issued.key}`)).status).toBe(404);
  for (const agent_id of [agents.anthropic, agents.claude_cli]) {
    model.script(() => 'ok');
    expect(await admin.run({ agent_id })).toMatchObject({ status: 'succeeded' });
    model.script(({ headers }) => ({
      status: 400,
      error: { type: 'invalid_request_error', message: `Bad request from ${headers.authorization}` },
    }));
    expect(await admin.run({ agent_id })).toMatchObject({ status: 'failed' });
  }

  const { stdout, stderr } = await server.stop();
  expect(stderr).toContain('draining');
  const postgresLog = readFileSync(join(env.HANGO_DATA_DIR, 'postgres.log'), 'utf8');
  const logs = stdout.replace(`export HANGO_KEY=${admin.key}`, '') + stderr + postgresLog;
  for (const key of [admin.key, issued.key, wrongKey, env.ANTHROPIC_API_KEY, SUBSCRIPTION_TOKEN])
    expect(logs).not.toContain(key);
});
