import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../src/core/tools/tool.ts';
import { ADMIN_KEY, type Hango, startHango } from '../support/hango.ts';
import { never } from '../support/probe-tools.ts';

const MAIN = resolve('dist/main.js');
let unlocked = 0;
const unlock = defineTool({
  name: 'unlock',
  description: 'Unlocks the door.',
  input: z.object({}),
  effect: 'outside',
  needsApproval: true,
  run: async () => `Unlocked ${++unlocked}.`,
});

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true, tools: [unlock] });
  await hango.agent('anthropic', { name: 'Api', tools: ['unlock', 'ask_user', 'current_time'] });
});
afterAll(() => hango.stop());

function start(program: string, args: string[], key = ADMIN_KEY) {
  const env = {
    PATH: process.env.PATH,
    HOME: hango.env.HOME,
    HANGO_URL: hango.url(),
    HANGO_KEY: key,
    TERM: 'xterm',
    NO_COLOR: '1',
  };
  const child = spawn(program, args, { env, cwd: hango.dir });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const)
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  return { child, output, exited: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

function pipe(input: string, args: string[], key?: string) {
  const program = start(process.execPath, [MAIN, 'chat', ...args], key);
  program.child.stdin.end(input);
  return program;
}

/** On a real pseudo-terminal. `sees` reads on from where it last stopped. */
function terminal(args: string) {
  const command = `stty cols 80 rows 24; exec '${process.execPath}' '${MAIN}' chat ${args}`;
  const { child, output, exited } = start('script', ['-qec', command, '/dev/null']);
  let seen = 0;
  async function sees(text: string) {
    await expect.poll(() => output.stdout.slice(seen)).toContain(text);
    seen = output.stdout.indexOf(text, seen) + text.length;
  }
  return { exited, sees, type: (keys: string) => child.stdin.write(keys) };
}

test('in a pipe, stdout is the answer alone: no activity, reset text or control characters', async () => {
  writeFileSync(join(hango.dir, 'notes.txt'), 'Attached words');
  hango.model.queue(
    { text: 'Taken back', cut: 'text' },
    { text: 'Looking.', calls: [{ name: 'current_time', input: {} }] },
    { text: ['Noon\x1b', '[2J\x07\x9b.'] },
  );
  const asked = hango.model.nextRequest();
  const { code, stdout, stderr } = await pipe('Piped words\n', ['Given words', '-a', 'api', '--attach', 'notes.txt'])
    .exited;
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'Looking.\n\nNoon[2J.\n' });
  expect(stderr).toContain('• current_time {}');
  expect((await asked).transcript).toContain('Given words\n\nPiped words');
  expect(JSON.stringify((await asked).body)).toContain('Attached words');
});

test('--continue goes on in the latest conversation, and a closed pipe is no fault', async () => {
  await hango.admin.run({ agent_id: await hango.agent(), input: 'Earlier words' });
  const asked = hango.model.nextRequest();
  const { child, exited } = pipe('More', ['--continue']);
  child.stdout.destroy();
  expect(await exited).toMatchObject({ code: 0, stderr: '' });
  expect((await asked).transcript).toContain('Earlier words');
});

test('a member gets the shared agent, and a failed run fails the command', async () => {
  hango.model.queue({ status: 401, error: { type: 'authentication_error', message: 'invalid x-api-key' } });
  const { code, stdout, stderr } = await pipe('Hi', [], (await hango.member()).key).exited;
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toContain('provider_auth_failed');
});

test('a question in a pipe cancels the run', async () => {
  hango.model.queue({ calls: [{ name: 'unlock', input: {} }] });
  const { code, stderr } = await pipe('Open up', ['-a', 'Api']).exited;
  expect({ code, unlocked }).toEqual({ code: 1, unlocked: 0 });
  expect(stderr).toContain('Use a terminal');
  expect((await hango.admin.get('/v1/runs')).data[0].status).toBe('cancelled');
});

test('the owner gets the subscription, and Ctrl-C at the prompt leaves', async () => {
  const { sees, type, exited } = terminal('');
  await sees('claude (');
  await sees('> ');
  type('\x03');
  expect((await exited).code).toBe(0);
});

test('on a terminal: a paste, a reset, a question, an approval, Ctrl-C and /new', async () => {
  const { sees, type, exited } = terminal('-a Api');
  await sees('> ');
  hango.model.queue(
    { text: 'Taken\nback', cut: 'text' },
    {
      text: 'Hm\x1b]0;title\x07',
      calls: [{ name: 'ask_user', input: { question: 'Which?', choices: ['Front', 'Back'] } }],
    },
    { calls: [{ name: 'unlock', input: {} }] },
    { text: ['Thinking', 'on'], hold: never },
  );
  const pasted = hango.model.nextRequest();
  type('\x1b[200~one\rtwo\r');
  await sees('two');
  type('three\x1b[201~\r');
  expect((await pasted).lastUserText).toContain('one\ntwo\nthree');
  await sees('back\x1b[1G\x1b[1A\x1b[0J');
  await sees('Hm]0;title');
  await sees('2. Back');
  await sees('? ');
  const answered = hango.model.nextRequest();
  type('2\r');
  expect((await answered).toolResults[0].text).toContain('Back');
  await sees('yes or no? ');
  type('y\r');
  await sees('Unlocked 1.');
  await sees('Thinking');
  type('\x03');
  await sees('Cancelled.');
  await sees('> ');
  type('/new\r');
  await sees('New conversation.');
  const fresh = hango.model.nextRequest();
  type('Again\r');
  expect((await fresh).transcript).not.toContain('three');
  await sees('ok');
  await sees('> ');
  type('\x04');
  await sees('hango chat -s ');
  expect((await exited).code).toBe(0);
});
