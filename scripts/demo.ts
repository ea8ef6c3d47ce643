import { styleText } from 'node:util';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { Run } from '../src/core/runs/run.ts';
import type { Block } from '../src/core/sessions/message.ts';
import { type Client, createClient } from '../test/support/client.ts';
import { runScript } from '../test/support/run-script.ts';
import { type ScriptedModel, startScriptedModel } from '../test/support/scripted-model.ts';
import { printedKey, privateInstall, startServer } from '../test/support/server-process.ts';

interface Task {
  runtime: string;
  title: string;
  provider: string;
  input: string;
  /** What the scripted model says, calls, and makes of the result. */
  opening: string;
  call: { name: string; input: object };
  answer: (result: string) => string;
}

type Played = { runtime: string; run: Run };
type Row = (string | number)[];

const TASKS: Task[] = [
  {
    runtime: 'loop',
    title: "On the API key: hango's own loop",
    provider: 'anthropic',
    input: 'Remember that the bins go out on Thursday.',
    opening: 'I will note that.',
    call: { name: 'memory_save', input: { text: 'The bins go out on Thursday.' } },
    answer: () => 'Done. Ask me whenever you need it.',
  },
  {
    runtime: 'claude',
    title: "On the owner's subscription: the claude command, with hango's tools over MCP",
    provider: 'claude_cli',
    input: 'When do the bins go out?',
    opening: 'Let me look.',
    call: { name: 'memory_search', input: { query: 'bins' } },
    answer: (result) => `You told me: ${JSON.parse(result.slice(result.indexOf('"')))}`,
  },
];

const paint = (style: Parameters<typeof styleText>[0], text: string): string =>
  process.env.NO_COLOR ? text : styleText(style, text);
const heading = (text: string): void => console.log(`\n${paint('bold', text)}`);
const label = (text: string): string => `  ${paint('cyan', text.padEnd(7))}`;

function table(title: string, header: string[], rows: Row[]): void {
  const lines = [header, ...rows].map((row) => row.map(String));
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  const [top, ...rest] = lines.map((line) => line.map((cell, column) => cell.padEnd(widths[column])).join('  '));
  heading(title);
  for (const line of [paint('dim', top.trimEnd()), ...rest]) console.log(`  ${line.trimEnd()}`);
}

function scriptTask(model: ScriptedModel, { opening, call, answer }: Task): void {
  const words = (text: string): string[] => text.split(/(?<= )/);
  model.queue(
    ({ toolNames }) => ({
      text: words(opening),
      calls: [{ ...call, name: toolNames.find((name) => name.endsWith(call.name)) ?? call.name }],
    }),
    ({ toolResults }) => ({ text: words(answer(toolResults[0].text)) }),
  );
}

/** Creates the run and prints each event as it arrives. */
async function showRun(url: string, key: string, agentId: string, input: string): Promise<Run> {
  console.log(label('you') + input);
  const response = await fetch(`${url}/v1/runs`, {
    method: 'POST',
    headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
    body: JSON.stringify({ agent_id: agentId, input, stream: true }),
  });
  if (!response.ok || !response.body) throw new Error(`The run was refused: ${await response.text()}`);
  const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  let speaking = false;
  for await (const { event, data: json } of events) {
    const data = JSON.parse(json);
    if (event === 'text-delta') process.stdout.write((speaking ? '' : label('hango')) + data.text);
    else if (speaking) console.log();
    speaking = event === 'text-delta';
    if (event === 'tool-call') console.log(label('call') + paint('dim', `${data.name} ${JSON.stringify(data.input)}`));
    if (event === 'tool-result') console.log(label('result') + paint('dim', data.text));
    if (event === 'run-finished' && data.status === 'succeeded') return data;
    if (event === 'run-finished') throw new Error(`The run did not succeed: ${json}`);
  }
  throw new Error('The stream ended before the run did.');
}

function summary(block: Block): string[] {
  if (block.type === 'tool_call') return [`→ ${block.name}`];
  return block.type === 'text' || block.type === 'tool_result' ? [block.text] : [];
}

async function showRecords(admin: Client, played: Played[]): Promise<void> {
  const messages: Row[] = [];
  const audit: Row[] = [];
  for (const { runtime, run } of played) {
    for (const { role, content } of await admin.messages(run.session_id))
      messages.push([runtime, role, content.flatMap(summary).join(' ')]);
    for (const { action, target, status, duration_ms } of (await admin.get(`/v1/audit?run_id=${run.id}`)).data)
      audit.push([runtime, action, target, status, `${duration_ms} ms`]);
  }
  table('Messages', ['runtime', 'role', 'content'], messages);
  table('Audit', ['runtime', 'action', 'target', 'status', 'took'], audit);

  const { data, quota } = await admin.get('/v1/usage');
  const usage: Row[] = [];
  for (const day of data) {
    const input = day.input_tokens + day.cache_read_input_tokens + day.cache_creation_input_tokens;
    usage.push([day.provider, day.calls, input, day.output_tokens, `$${day.cost_usd.toFixed(4)}`]);
  }
  table('Usage', ['provider', 'calls', 'tokens in', 'tokens out', 'cost'], usage);
  console.log(`  Quota: $${quota.spent_usd.toFixed(4)} of $${quota.limit_usd}. The subscription is not counted.`);
}

await runScript(async () => {
  heading('hango demo');
  console.log('  The server, PostgreSQL and the claude command are real. The model is scripted and local,');
  console.log('  so this needs no account and no network, and it leaves nothing behind.');
  const model = await startScriptedModel();
  const server = await startServer({ ...privateInstall(model.url).env, HANGO_DRAIN_TIMEOUT: '0' });
  const admin = createClient(() => server.url, await printedKey(server));
  console.log(paint('dim', `  Listening on ${server.url}`));

  const agents: { id: string; provider: string }[] = (await admin.get('/v1/agents')).data;
  const played: Played[] = [];
  for (const task of TASKS) {
    const agent = agents.find(({ provider }) => provider === task.provider);
    if (!agent) throw new Error(`The first start made no ${task.provider} agent.`);
    heading(task.title);
    scriptTask(model, task);
    played.push({ runtime: task.runtime, run: await showRun(server.url, admin.key, agent.id, task.input) });
  }
  await showRecords(admin, played);
  console.log(`\nTo talk to a real model: ${paint('bold', 'npm start')}`);
});
