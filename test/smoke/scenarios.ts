import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { Span } from '../../src/platform/telemetry/span.ts';
import type { StreamEvent } from '../support/client.ts';
import { type Env, type Hango, startHango } from '../support/hango.ts';
import { scratchDir } from '../support/postgres.ts';
import { never } from '../support/probe-tools.ts';
import { gate, type Script } from '../support/scripted-model.ts';

const calling = (name: string, input: object = {}) => ({ calls: [{ name, input }] });
/** Answers with `word` only if it is in the prompt, as a real model would have to. */
const recalling =
  (word: string): Script =>
  ({ transcript }) =>
    transcript.includes(word) ? word : 'I do not know.';
const dataOf = (events: StreamEvent[], wanted: string) =>
  events.filter(({ type }) => type === wanted).map(({ data }) => data);

/**
 * Defines the scenarios as tests. Each tells a real model what to do, and queues the same for the scripted one, which
 * hears nothing when `env` names another `claude`. They check only what hango shows and stores.
 */
export function smokeScenarios(env: Env = {}): void {
  let hango: Hango;
  const spans = vi.spyOn(Span.prototype, 'child');
  const spanFields = vi.spyOn(Span.prototype, 'set');

  beforeAll(async () => {
    hango = await startHango({ cli: true, env });
  });
  beforeEach(() => hango.model.reset());
  afterAll(async () => {
    try {
      // Deleting a session deletes the CLI's copy of it too.
      for (const { id } of (await hango.admin.get('/v1/sessions')).data) await hango.admin.delete(`/v1/sessions/${id}`);
      await hango.restart();
    } finally {
      await hango.stop();
    }
  });

  const agent = (fields: object = {}) =>
    hango.agent('claude_cli', { model: 'haiku', system_prompt: 'Do exactly as asked.', tools: [], ...fields });
  async function inWorkspace(native_tools: string[], permissions: string) {
    const workspace = scratchDir();
    return { workspace, agent_id: await agent({ native_tools, workspace, permissions }) };
  }
  async function succeed(body: object) {
    const run = await hango.admin.run(body);
    expect(run).toMatchObject({ status: 'succeeded', error: null });
    return run;
  }

  test('a bridge tool leaves its span and its rows', async () => {
    hango.model.queue(calling('mcp__hango__current_time'), 'It is late.');
    const agent_id = await agent({ tools: ['current_time'] });
    const run = await succeed({ agent_id, input: 'Call the current_time tool once, and tell me the time.' });

    expect(dataOf(run.events, 'tool-result')).toMatchObject([{ name: 'current_time', is_error: false }]);
    expect(spans.mock.calls.map(([name]) => name)).toContain('execute_tool current_time');
    const roles = (await hango.admin.messages(run.session_id)).map(({ role }) => role);
    expect(roles).toEqual(['user', 'assistant', 'tool', 'assistant']);
    const audit = (await hango.admin.get('/v1/audit')).data.filter(({ run_id }) => run_id === run.id);
    expect(JSON.stringify(audit)).toContain('current_time');
    const billed = await hango.sql(
      `select distinct provider, cost_usd::float8 from usage_records where run_id = '${run.id}'`,
    );
    expect(billed).toEqual([{ provider: 'claude_cli', cost_usd: 0 }]);
  });

  test('an edit is shown as a diff, and undone by a rewind', async () => {
    const { workspace, agent_id } = await inWorkspace(['read', 'edit'], 'allow');
    const file_path = join(workspace, 'door.txt');
    writeFileSync(file_path, 'The door is red.\n');
    const edit = calling('Edit', { file_path, old_string: 'red', new_string: 'green' });
    hango.model.queue(calling('Read', { file_path }), edit, 'Done.');
    const run = await succeed({ agent_id, input: `Read ${file_path}, then use Edit to change "red" to "green".` });

    expect(dataOf(run.events, 'tool-result').find(({ diff }) => diff)?.diff).toContain('+The door is green.');
    expect(readFileSync(file_path, 'utf8')).toBe('The door is green.\n');
    await hango.admin.post(`/v1/sessions/${run.session_id}/rewind`);
    expect(readFileSync(file_path, 'utf8')).toBe('The door is red.\n');
  });

  test('bash runs once it is approved', async () => {
    const { agent_id } = await inWorkspace(['bash'], 'ask');
    const command = 'expr 6001 + 776';
    hango.model.queue(calling('Bash', { command }));
    hango.model.script((request) =>
      request.transcript.includes('6777') ? 'It is 6777.' : calling('Bash', { command }),
    );
    const run = await hango.admin.start({
      agent_id,
      input: `Run \`${command}\` with Bash, and tell me what it prints.`,
    });
    // What a real model proposes is approved only if it is this very command.
    expect((await run.until('question')).data).toMatchObject({ approval: true });
    expect(dataOf(run.events, 'tool-call')).toMatchObject([{ name: 'bash', input: { command } }]);
    await hango.admin.post(`/v1/runs/${run.id}/answer`, { answer: 'yes' });
    expect(await run.finish()).toMatchObject({ status: 'succeeded', output: expect.stringContaining('6777') });
  });

  test('a question is answered after a restart', async () => {
    hango.model.queue(calling('mcp__hango__ask_user', { question: 'Which fruit?' }), recalling('quince'));
    const agent_id = await agent({ tools: ['ask_user'] });
    const run = await hango.admin.start({
      agent_id,
      input: 'Ask me with ask_user for a fruit, then repeat my answer.',
    });
    const question = await run.until('question');
    await hango.restart();
    await hango.admin.post(`/v1/runs/${run.id}/answer`, { answer: 'quince' });
    const finished = await (await hango.admin.follow(run.id, question.id)).finish();
    expect(finished).toMatchObject({ status: 'succeeded', output: expect.stringMatching(/quince/i) });
  });

  test('an interrupted turn ends, and its session goes on', async () => {
    hango.model.queue({ text: 'One,', hold: never }, 'Stopped.');
    const run = await hango.admin.start({
      agent_id: await agent(),
      input: 'Count from one to five hundred, in words.',
    });
    await run.until('text-delta');
    await hango.admin.post(`/v1/runs/${run.id}/cancel`);
    expect((await run.finish()).status).toBe('cancelled');
    expect((await succeed({ session_id: run.sessionId, input: 'Say "Stopped."' })).output).toMatch(/stopped/i);
  });

  test('two subagents work side by side, and report', async () => {
    const words = ['north', 'south'];
    const task = (word: string) => ({ description: word, prompt: `Say ${word}.`, subagent_type: 'general-purpose' });
    const bothAsked = gate();
    hango.model.queue(
      { calls: words.map((word) => ({ name: 'Agent', input: task(word) })) },
      (request) => bothAsked.promise.then(() => request.lastUserText.slice(-20)),
      (request) => {
        bothAsked.open();
        return request.lastUserText.slice(-20);
      },
    );
    const { agent_id } = await inWorkspace(['agent'], 'allow');
    const input = 'In one message, start two general-purpose subagents: one is to say "north", the other "south".';
    const { events } = await succeed({ agent_id, input });

    expect(dataOf(events, 'subagent-started')).toHaveLength(2);
    const reports = dataOf(events, 'subagent-finished').map(({ report }) => report.toLowerCase());
    for (const word of words) expect(reports).toContainEqual(expect.stringContaining(word));
  });

  test('a session is resumed after a restart', async () => {
    hango.model.queue('Noted.', recalling('Biscuit'));
    const { session_id } = await succeed({ agent_id: await agent(), input: 'My cat is called Biscuit. Say "Noted."' });
    await hango.restart();
    spanFields.mockClear();
    expect((await succeed({ session_id, input: 'What is my cat called?' })).output).toContain('Biscuit');
    expect(spanFields).toHaveBeenCalledWith(expect.objectContaining({ 'hango.claudecli.session_mode': 'resume' }));
  });
}
