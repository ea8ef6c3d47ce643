import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { unmetExpectations } from '../../src/cli/eval/checks.ts';
import { readCases } from '../../src/cli/eval/file.ts';
import { ApiClient } from '../../src/cli/support/api-client.ts';
import { defineTool } from '../../src/core/tools/tool.ts';
import { ADMIN_KEY, type Hango, startHango } from '../support/hango.ts';
import { gate } from '../support/scripted-model.ts';
import { runHango, spawnHango, stopAll } from '../support/server-process.ts';

const long = defineTool({
  name: 'long',
  description: 'Says a lot.',
  input: z.object({}),
  effect: 'none',
  run: async () => `${'x'.repeat(20_000)} the end`,
});

let hango: Hango;
let agent: string;
beforeAll(async () => {
  hango = await startHango({ cli: true, tools: [long] });
  agent = await hango.agent('anthropic', { name: 'Api' });
});
afterAll(async () => {
  await stopAll();
  await hango.stop();
});

const env = () => ({ HOME: hango.env.HOME, HANGO_URL: hango.url(), HANGO_KEY: ADMIN_KEY });
const leftovers = () =>
  hango.sql("select id from sessions union select id from memories union select id from spaces where kind = 'sandbox'");
function fileOf(content: string | Buffer) {
  const file = join(hango.dir, 'cases.yaml');
  writeFileSync(file, content);
  return file;
}

test('the example passes on both runtimes, and leaves nothing behind', async () => {
  await hango.agent('claude_cli', { name: 'Subscription' });
  hango.model.script(({ lastUserText, toolResults, toolNames }) => {
    const call = (name: string, input: object) => ({
      calls: [{ name: toolNames.find((n) => n.endsWith(name))!, input }],
    });
    if (toolResults.length > 0) return 'Done.';
    if (lastUserText.includes('Tokyo')) return call('current_time', { timezone: 'Asia/Tokyo' });
    return lastUserText.includes('peanuts') ? call('memory_save', { text: 'Peanuts' }) : 'Canberra, 391, green.';
  });
  const args = ['eval', resolve('examples/eval.yaml'), '--agent', 'api', '--agent', 'Subscription'];
  const { code, stdout, stderr } = await runHango(args, env());
  expect(stdout + stderr).toMatch(/Score +5\/5 +5\/5/);
  expect(stdout).toMatch(/Cost +\$0\.\d*[1-9]\d* +\$0\.\d*[1-9]\d* \(API-equivalent\)/);
  expect(code).toBe(0);
  expect(await leftovers()).toEqual([]);
});

test('failures are explained without control sequences, and a question is cancelled', async () => {
  hango.model.queue('\x1b]0;title\x07No\x9b', { calls: [{ name: 'ask_user', input: { question: 'Which?' } }] });
  const file = fileOf('cases:\n- {input: a, expect: {text: yes, tool: current_time}}\n- {input: b, expect: {text: c}}');
  const { code, stdout } = await runHango(['eval', file, '--agent', agent], env());
  expect(stdout).toContain('Api failed "a": expected the text "yes", but the answer was "]0;titleNo"');
  expect(stdout).toContain('expected a call of current_time, but it called no tool');
  expect(stdout).toContain('the run was cancelled, because it asked "Which?"');
  expect(code).toBe(1);
  expect(await leftovers()).toEqual([]);
});

test('Ctrl-C deletes the session', async () => {
  hango.model.queue({ text: 'wait', hold: gate().promise });
  const asked = hango.model.nextRequest();
  const program = spawnHango(['eval', resolve('examples/eval.yaml'), '--agent', 'Api', '--json'], env());
  await asked;
  expect(await program.stop('SIGINT')).toMatchObject({ code: 1, stdout: '', stderr: 'Interrupted.\n' });
  expect(await leftovers()).toEqual([]);
});

test('a sandbox has its own memory and long results, which forks share until it is deleted', async () => {
  const { admin, model } = hango;
  const real = await admin.post('/v1/memories', { text: 'tea real' });
  const { id } = await admin.post('/v1/sessions', { agent_id: agent, sandbox: true });
  const use = async (session_id: string, name: string, input: object) => {
    model.queue({ calls: [{ name, input }] }, 'ok');
    await admin.run({ session_id });
    return model.requests.at(-1)!.toolResults[0].text;
  };
  await use(id, 'memory_save', { text: 'tea scratch' });
  const result = /of result ([\w-]+)/.exec(await use(id, 'long', {}))![1];
  const fork = await admin.post(`/v1/sessions/${id}/fork`);
  expect(await use(fork.id, 'memory_search', { query: 'tea' })).toMatch(/^[^\n]*tea scratch"$/);
  expect(await use(fork.id, 'read_result', { id: result, page: 2 })).toContain('the end');
  await admin.delete(`/v1/sessions/${id}`);
  expect(await leftovers()).toEqual([{ id: real.id }]);

  const member = await hango.member();
  const shared = await hango.agent('anthropic', { visibility: 'tenant' });
  await member.post('/v1/sessions', { agent_id: shared, sandbox: true });
  await admin.delete(`/v1/users/${member.id}`);
  expect(await leftovers()).toEqual([{ id: real.id }]);
});

test('the client follows a run through a restart, and names what is wrong', async () => {
  const url = hango.url();
  const api = new ApiClient({ env: {}, client: { url, key: ADMIN_KEY } });
  expect(() => new ApiClient({ env: {}, client: { url, key: undefined } })).toThrow('Set HANGO_KEY');
  await expect(new ApiClient({ env: {}, client: { url, key: 'wrong' } }).findAgent('Api')).rejects.toThrow(
    'not accept the key',
  );
  const misdirected = new ApiClient({ env: {}, client: { url: `${url}/v1`, key: ADMIN_KEY } });
  await expect(misdirected.findAgent('Api')).rejects.toThrow("is not hango's. Check HANGO_URL");
  await expect(api.findAgent('Nobody')).rejects.toThrow('There is no agent "Nobody"');

  hango.model.queue({ text: 'first', hold: gate().promise }, 'second');
  const { id } = await hango.admin.post('/v1/runs', { agent_id: agent, input: 'hi' });
  const types: string[] = [];
  for await (const { type } of api.follow(id, new AbortController().signal)) {
    if (types.push(type) !== 2) continue;
    await hango.restart({ HANGO_ADDR: new URL(url).host }, () =>
      expect(api.findAgent('Api')).rejects.toThrow(`hango does not answer at ${url}`),
    );
  }
  expect(types).toEqual(['run-started', 'text-delta', 'text-reset', 'text-delta', 'run-finished']);
});

test('a file is read as it was written', async () => {
  const yaml = '\uFEFFcases:\r\n- input: 007\r\n  expect: {text: 1.50, tool: t, arguments: {n: 2}}\r\n';
  const [{ turns, expect: wanted }] = await readCases(fileOf(yaml));
  expect([turns, wanted]).toEqual([['007'], { text: '1.50', tool: 't', arguments: { n: 2 } }]);
  const judge = (input: object) => unmetExpectations(wanted, { output: '$1.50', calls: [{ name: 't', input }] });
  expect(judge({ n: 2, more: 1 })).toEqual([]);
  expect(judge({ n: 3 })).toEqual(['expected a call of t {"n":2}, but it called t {"n":3}']);
});

test.each([
  ['', 'line 1: the file must hold `cases:`'],
  ['cases:\n- input: a\n  input: b', 'line 3: Map keys must be unique'],
  ['cases:\n- input: a\n  expect:\n    txet: b', 'line 4: "txet" is not a field'],
  ['cases:\n- input: a\n  expect:\n    pattern: (', 'line 4: pattern is not a pattern'],
  ['cases:\n- input: *a*\n  expect: {text: b}', 'line 2: Put text that starts with * in quotes'],
  ['cases:\n- expect: {text: b}', 'line 2: case 1 must hold either input or turns'],
  ['cases:\n- input: a\n\texpect: {text: b}', 'line 3: Replace the tab'],
  [Buffer.from('cases: é', 'latin1'), 'is not UTF-8'],
])('a mistake is refused: %j', async (content, message) => {
  await expect(readCases(fileOf(content))).rejects.toThrow(message);
});
