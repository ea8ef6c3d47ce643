import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createParser } from 'eventsource-parser';
import { SEED_AGENTS } from '../src/app/seed.ts';
import { launchArguments } from '../src/runtimes/claude-cli/process/launch.ts';
import type { ClaudeWrapper } from '../test/support/claude-wrapper.ts';
import { scratchDir } from '../test/support/postgres.ts';
import { ANSWER, checkAnswer, QUESTION } from './answer.ts';

/** Plays a conversation's next turn to its end, checks the answer, and gives the milliseconds to its first token. */
export type Chat = () => Promise<number>;
export type OpenChat = () => Chat;

interface Streamed {
  firstTokenMs: number;
  run: { status?: string; session_id?: string };
}

const TURN_TIMEOUT_MS = 30_000;
const agent = new Agent({ keepAlive: true });

export function hangoChat(url: string, key: string, agentId: string): Chat {
  let target: object = { agent_id: agentId };
  return async () => {
    const { firstTokenMs, run } = await streamTurn(`${url}/v1/runs`, { ...target, input: QUESTION, stream: true }, key);
    target = { session_id: run.session_id };
    return firstTokenMs;
  };
}

/** The relay stores nothing, so its client sends the history. */
export function relayChat(url: string): Chat {
  const messages: object[] = [];
  return async () => {
    messages.push({ role: 'user', content: QUESTION });
    const { firstTokenMs } = await streamTurn(url, messages, 'none');
    messages.push({ role: 'assistant', content: ANSWER });
    return firstTokenMs;
  };
}

/** A new `claude` process for each turn, with hango's arguments but no server and no tools. */
export function processPerRunChat(claude: ClaudeWrapper): Chat {
  const { model, systemPrompt } = SEED_AGENTS.subscription;
  const launch = { cliSessionId: randomUUID(), resume: false, model, systemPrompt };
  const cwd = scratchDir();
  const promptFile = join(cwd, 'system-prompt');
  writeFileSync(promptFile, systemPrompt);
  const env = { PATH: process.env.PATH, TMPDIR: cwd, CLAUDE_CODE_DISABLE_AUTO_MEMORY: '1' };
  return async () => {
    const answer = timedAnswer();
    const args = launchArguments(launch, promptFile, 1);
    const cli = spawn(claude.path, args, { cwd, env, stdio: ['pipe', 'pipe', 'inherit'], timeout: TURN_TIMEOUT_MS });
    cli.stdin.end(`${JSON.stringify({ type: 'user', message: { role: 'user', content: QUESTION } })}\n`);
    createInterface(cli.stdout).on('line', (line) => {
      const delta = JSON.parse(line).event?.delta;
      if (delta?.type === 'text_delta') answer.add(delta.text);
    });
    await once(cli, 'close');
    launch.resume = true;
    return answer.finish('claude');
  };
}

/** On bare `node:http`, so that the client takes little of the CPU that it shares with the servers. */
export async function streamTurn(url: string, body: object, key: string, input?: string): Promise<Streamed> {
  const answer = timedAnswer(input);
  let run: Streamed['run'] = {};
  let lastChunk = '';
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === 'text-delta') answer.add(JSON.parse(data).text);
      if (event === 'run-finished') run = JSON.parse(data);
    },
  });
  await new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
    const sent = request(url, { method: 'POST', agent, headers, timeout: TURN_TIMEOUT_MS }, (response) => {
      response.setEncoding('utf8').on('end', resolve).on('error', reject);
      response.on('data', (chunk: string) => {
        lastChunk = chunk;
        parser.feed(chunk);
      });
    });
    sent.on('error', reject).on('timeout', () => sent.destroy(new Error(`${url} stopped answering`)));
    sent.end(JSON.stringify(body));
  });
  if (run.status !== 'succeeded') throw new Error(`A turn at ${url} did not succeed: ${lastChunk}`);
  return { firstTokenMs: answer.finish(url), run };
}

function timedAnswer(input?: string): { add(delta: string): void; finish(source: string): number } {
  const started = performance.now();
  let firstTokenMs = 0;
  let text = '';
  return {
    add(delta) {
      if (!text) firstTokenMs = performance.now() - started;
      text += delta;
    },
    finish(source) {
      checkAnswer(source, text, input);
      return firstTokenMs;
    },
  };
}
