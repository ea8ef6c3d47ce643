import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type RequestListener, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { writeClaudeWrapper } from '../../support/claude-wrapper.ts';
import { createClient } from '../../support/client.ts';
import { ADMIN_KEY, createWorld, startHango } from '../../support/hango.ts';
import { scratchDir } from '../../support/postgres.ts';
import { never, probeTools } from '../../support/probe-tools.ts';
import { startServer, stopAll } from '../../support/server-process.ts';
import { isRunning, launchesOf } from './observe.ts';

async function listen(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const OVERLOADED = `event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"Busy"}}\n\n`;

test('a stream that breaks after a whole call leaves the log and the model agreeing on whether it ran', async () => {
  const { probe, tools } = probeTools();
  const hango = await startHango({ cli: true, tools });
  onTestFinished(() => hango.stop());
  let breakOff: ((response: ServerResponse) => void) | undefined;
  const relay = await listen((incoming, outgoing) => {
    const { method, headers } = incoming;
    const forward = request(hango.model.url + incoming.url, { method, headers }, async (reply) => {
      const body = await text(reply);
      const [end, act] = [body.indexOf('event: message_delta'), breakOff];
      outgoing.writeHead(reply.statusCode!, reply.headers);
      if (!act || end < 0) return void outgoing.end(body);
      breakOff = undefined;
      // Time for the call to reach the bridge; the outcome is the same if it has not.
      outgoing.write(body.slice(0, end), () => setTimeout(act, 200, outgoing));
    });
    incoming.pipe(forward);
  });
  await hango.restart({ HANGO_CLAUDE_CLI_PATH: writeClaudeWrapper(scratchDir(), relay).path });
  const agent_id = await hango.agent('claude_cli', { tools: ['send'] });

  for (breakOff of [(r: ServerResponse) => r.destroy(), (r: ServerResponse) => r.end(OVERLOADED)]) {
    probe.reset();
    hango.model.queue({ text: 'Sending.', calls: [{ name: 'mcp__hango__send', input: {} }] });
    const run = await hango.admin.run({ agent_id });
    const stored = (await hango.admin.messages(run.session_id)).filter(({ role }) => role === 'tool');
    const seen = hango.model.requests.at(-1)!.toolResults;
    expect(run.status).toBe('succeeded');
    expect([stored.length, seen.length]).toEqual([probe.ran.length, probe.ran.length]);
  }
});

test("the owner's proxy never sees the bridge", async () => {
  const proxied: unknown[] = [];
  const proxy = await listen(
    (incoming, outgoing) => void outgoing.writeHead(502).end(String(proxied.push(incoming.url))),
  );
  const hango = await startHango({ cli: true, env: { HTTP_PROXY: proxy, HTTPS_PROXY: proxy } });
  onTestFinished(() => hango.stop());
  expect((await hango.admin.run({ agent_id: await hango.agent('claude_cli') })).status).toBe('succeeded');
  expect([launchesOf(hango.claude)[0].env.HTTP_PROXY, proxied]).toEqual([proxy, []]);
});

test('where a CLI outlives a killed hango, it is stopped before its run goes on', async () => {
  const { dir, env, model, claude } = await createWorld({ cli: true });
  onTestFinished(() => stopAll().then(() => model.close()));
  writeFileSync(join(dir, 'setpriv'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const withoutSetpriv = { ...env, PATH: `${dir}:${env.PATH}` };
  let server = await startServer(withoutSetpriv);
  const admin = createClient(() => server.url, ADMIN_KEY);
  const agent = await admin.post('/v1/agents', { name: 'test', provider: 'claude_cli', model: 'sonnet' });
  model.queue({ text: 'Half', hold: never });
  const run = await admin.start({ agent_id: agent.id, input: 'QUESTION' });
  await run.until('text-delta');
  await run.close();
  await server.kill();
  const orphan = launchesOf(claude).at(-1)!;
  expect(await isRunning(orphan.pid)).toBe(true);

  model.script(async ({ lastUserText }) => `${await isRunning(orphan.pid)} ${/resumed.*QUESTION/s.test(lastUserText)}`);
  server = await startServer(withoutSetpriv);
  expect((await (await admin.follow(run.id)).finish()).output).toBe('false true');
});
