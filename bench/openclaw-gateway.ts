import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { scratchDir } from '../test/support/postgres.ts';
import type { TelegramApi } from '../test/support/telegram-api.ts';
import { checkAnswer, QUESTION } from './answer.ts';
import type { Chat } from './chats.ts';

export interface Gateway {
  chat(this: void): Chat;
  pid(): number;
  /** Stops it, and gives the milliseconds from the new process's spawn until it is ready. */
  restart(): Promise<number>;
  stop(): Promise<void>;
}

interface StandIns {
  modelUrl: string;
  telegram: TelegramApi;
  /** The Telegram account that it answers. */
  personId: number;
}

const PORT = 18789;
const ADDRESS = `http://127.0.0.1:${PORT}`;
const TOKEN = 'dummy-gateway-token-0123456789';
/** OpenClaw streams this model's replies, but holds a Claude 5 reply back until it ends. */
const MODEL = 'claude-sonnet-4-6';
const PATIENCE_MS = 120_000;
const POLL_MS = 50;
const ENDINGS = ['exit', 'SIGINT', 'SIGTERM', 'SIGHUP'];

/** Why OpenClaw may not be started from `folder`, with the remedy. */
export function openClawRefusal(folder: string): string | undefined {
  if (!folder || !['openclaw', 'node'].every((name) => existsSync(join(folder, name))))
    return 'Give openclaw=FOLDER, where FOLDER holds the `openclaw` command and its `node`. See docs/performance.md.';
  const addresses = Object.values(networkInterfaces()).flatMap((list) => list ?? []);
  if (addresses.length > 0 && addresses.every(({ internal }) => internal)) return undefined;
  return [
    'OpenClaw runs only where loopback is up and is the only network interface. On Linux, as root:',
    `  unshare -n sh -c 'ip link set lo up && npm run bench -- openclaw=FOLDER'`,
  ].join('\n');
}

/** `openclaw gateway run` in a scratch home, once it is ready. */
export async function startGateway(folder: string, standIns: StandIns): Promise<Gateway> {
  const home = scratchDir();
  mkdirSync(join(home, '.openclaw'));
  writeFileSync(join(home, '.openclaw', 'openclaw.json'), JSON.stringify(settings(standIns)));
  let running = await launch(folder, home);
  return {
    chat,
    pid: () => running.pid,
    async restart() {
      await running.stop();
      const started = performance.now();
      running = await launch(folder, home);
      return performance.now() - started;
    },
    stop: () => running.stop(),
  };
}

/** The defaults, but for the stand-ins and for what needs the internet. */
function settings({ modelUrl, telegram, personId }: StandIns): object {
  const models = [{ id: MODEL, name: 'scripted', input: ['text', 'image'], contextWindow: 1_000_000, maxTokens: 8192 }];
  return {
    gateway: {
      mode: 'local',
      bind: 'loopback',
      port: PORT,
      auth: { mode: 'token', token: TOKEN },
      http: { endpoints: { chatCompletions: { enabled: true } } },
    },
    update: { checkOnStart: false },
    telemetry: { enabled: false },
    discovery: { mdns: { mode: 'off' } },
    logging: { file: '~/openclaw.log' },
    memory: { search: { provider: 'none' } },
    models: {
      catalogRefresh: { enabled: false },
      providers: { anthropic: { baseUrl: modelUrl, apiKey: 'dummy', api: 'anthropic-messages', models } },
    },
    agents: { defaults: { model: `anthropic/${MODEL}` } },
    channels: {
      telegram: { botToken: telegram.token, apiRoot: telegram.url, dmPolicy: 'allowlist', allowFrom: [`${personId}`] },
    },
  };
}

async function launch(folder: string, home: string): Promise<{ pid: number; stop(): Promise<void> }> {
  const env = { PATH: `${folder}:/usr/bin:/bin`, HOME: home, TMPDIR: home };
  // In a process group of its own, so that its children end with the benchmark, however that ends.
  const child = spawn(join(folder, 'openclaw'), ['gateway', 'run'], { env, cwd: home, detached: true });
  await once(child, 'spawn');
  const pid = child.pid as number;
  const kill = (): boolean => process.kill(-pid, 'SIGKILL');
  for (const ending of ENDINGS) process.once(ending, kill);
  child.once('exit', () => {
    for (const ending of ENDINGS) process.off(ending, kill);
  });
  const closed = once(child, 'close');
  async function stop(): Promise<void> {
    child.kill();
    await closed;
  }
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => {
      output += text;
    });

  const deadline = performance.now() + PATIENCE_MS;
  while (!(await isReady())) {
    if ((child.exitCode ?? child.signalCode) !== null || performance.now() > deadline) {
      await stop();
      throw new Error(`OpenClaw did not get ready:\n${output}`);
    }
    await sleep(POLL_MS);
  }
  return { pid, stop };
}

function isReady(): Promise<boolean> {
  return fetch(`${ADDRESS}/readyz`, { method: 'HEAD', signal: AbortSignal.timeout(PATIENCE_MS) }).then(
    ({ ok }) => ok,
    () => false,
  );
}

/** OpenClaw keeps one session for each `user`. */
function chat(): Chat {
  const messages = [{ role: 'user', content: QUESTION }];
  const body = JSON.stringify({ model: 'openclaw/default', user: randomUUID(), messages, stream: true });
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  return async () => {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const started = performance.now();
    const response = await fetch(`${ADDRESS}/v1/chat/completions`, { method: 'POST', headers, body, signal });
    if (!response.ok || !response.body) throw new Error(`OpenClaw refused a turn: ${await response.text()}`);
    let firstTokenMs = 0;
    let text = '';
    const parser = createParser({
      onEvent({ data }) {
        if (data === '[DONE]') return;
        const { error, choices } = JSON.parse(data);
        if (error) throw new Error(`A turn of OpenClaw's failed: ${data}`);
        if (!text) firstTokenMs = performance.now() - started;
        text += choices[0]?.delta.content ?? '';
      },
    });
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) parser.feed(chunk);
    // OpenClaw trims a reply.
    checkAnswer('OpenClaw', `${text.trimEnd()} `);
    return firstTokenMs;
  };
}
