import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { parseConfig } from '../../../src/platform/config/config.ts';
import { createLog } from '../../../src/platform/telemetry/log.ts';
import { Span } from '../../../src/platform/telemetry/span.ts';
import { startClaudeCli } from '../../../src/runtimes/claude-cli/runtime.ts';
import { writeClaudeWrapper } from '../../support/claude-wrapper.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { scratchDir } from '../../support/postgres.ts';
import { never, probeTools } from '../../support/probe-tools.ts';
import { gate } from '../../support/scripted-model.ts';
import { invalidRequest } from '../../support/scripted-model-refusals.ts';
import { isRunning, launchesOf, occurrences, pathsUnder, sessionOf, watchCounter } from './observe.ts';

const { probe, tools } = probeTools();
let hango: Hango;
let agent_id: string;

beforeAll(async () => {
  const env = { OTHER_SECRET: 'dummy', LC_TIME: 'C', TZ: 'UTC' };
  hango = await startHango({ cli: true, tools, env });
  agent_id = await hango.agent('claude_cli', { system_prompt: 'SYSTEM-WORDS', tools: ['send', 'look'] });
});
afterAll(() => hango.stop());
beforeEach(() => {
  hango.model.reset();
  probe.reset();
});

const open = (input = 'FIRST') => hango.admin.run({ agent_id, input });
const say = (session_id: string, input = 'SECOND') => hango.admin.run({ session_id, input });
const launches = () => launchesOf(hango.claude);
const lastLaunch = () => launches().at(-1)!;
const lastRequest = () => hango.model.requests.at(-1)!;
const call = (name: string, text = '', id?: string) => ({ name: `mcp__hango__${name}`, input: { text }, id });
const roles = async (id: string) => (await hango.admin.messages(id)).map(({ role }) => role);
const transcriptOf = (id: string) => pathsUnder(hango.claude.home).find((path) => path.endsWith(`${id}.jsonl`))!;
const apiError = (status: number, type: string, headers = {}) => ({ status, error: { type, message: 'no' }, headers });

async function under(env: Record<string, string>, work: () => Promise<void>) {
  await hango.restart(env);
  await work().finally(() => hango.restart());
}

describe('the process', () => {
  test('takes every flag, with no input in argv and no secret in its environment', async () => {
    const run = await open();
    const { argv, env } = lastLaunch();
    expect(run).toMatchObject({ status: 'succeeded', output: 'ok' });
    expect(argv.join(' ')).not.toMatch(/FIRST|SYSTEM-WORDS|Bearer/);
    expect(argv).toContain('{"crossSessionInbound":"refuse"}');
    expect(
      Object.keys(env)
        .filter((name) => !['PWD', 'SHLVL', '_'].includes(name))
        .sort(),
    ).toEqual(
      'CLAUDE_CODE_DISABLE_AUTO_MEMORY CLAUDE_CODE_DISABLE_BACKGROUND_TASKS CLAUDE_CODE_DISABLE_CURRENT_DATE CLAUDE_CODE_DISABLE_MODEL_ACCESS_FALLBACK HOME LC_TIME NO_PROXY PATH TMPDIR TZ no_proxy'.split(
        ' ',
      ),
    );
    expect(lastRequest().toolNames.sort()).toEqual(expect.arrayContaining(['mcp__hango__look', 'mcp__hango__send']));
    expect(lastRequest().toolNames.filter((name) => !/^mcp__hango__|Placeholder$/.test(name))).toEqual([]);
    expect(JSON.stringify(lastRequest().body.system)).toContain('SYSTEM-WORDS');
    expect(readdirSync(env.PWD)).toEqual([]);
    const promptFile = argv[argv.indexOf('--append-system-prompt-file') + 1];
    expect([promptFile, env.PWD, env.TMPDIR].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700, 0o700]);
  });

  test.each(['SYSTEM-WORDS', ''])(
    'is told of the chat and not of the host’s date, with the prompt %j',
    async (system_prompt) => {
      await hango.admin.run({ agent_id: await hango.agent('claude_cli', { system_prompt }) });
      const { body, transcript } = lastRequest();
      expect(JSON.stringify(body.system)).toMatch(/in a terminal.*in a chat, not in a terminal.*time that come with/);
      expect(transcript).not.toContain("Today's date");
    },
  );

  test('gets file mentions and slash commands as plain text', async () => {
    const file = join(scratchDir(), 'diary.txt');
    writeFileSync(file, 'FILE-WORDS');
    const { session_id } = await open(`read @${file}`);
    await say(session_id, '/clear');
    expect(lastRequest().lastUserText).toContain('/clear');
    expect(lastRequest().transcript).toContain(`read @${file}`);
    expect(JSON.stringify(hango.model.requests)).not.toContain('FILE-WORDS');
  });

  test("has none of the owner's hooks, CLAUDE.md or auto-memory", async () => {
    const { session_id } = await open();
    const settings = join(hango.claude.home, '.claude');
    const marker = join(hango.dir, 'hook-ran');
    await expect.poll(() => transcriptOf(session_id)).toBeDefined();
    const memory = join(dirname(transcriptOf(session_id)), 'memory');
    const hooks = { UserPromptSubmit: [{ hooks: [{ type: 'command', command: `touch ${marker}` }] }] };
    mkdirSync(memory, { recursive: true });
    writeFileSync(join(memory, 'MEMORY.md'), 'OWNER-WORDS');
    writeFileSync(join(settings, 'CLAUDE.md'), 'OWNER-WORDS');
    writeFileSync(join(settings, 'settings.json'), JSON.stringify({ hooks }));
    await hango.restart();
    expect((await say(session_id)).status).toBe('succeeded');
    expect(JSON.stringify(lastRequest().body)).not.toContain('OWNER-WORDS');
    expect(existsSync(marker)).toBe(false);
  });

  test('stays between runs, and resumes its session after a restart, with each run its own cost', async () => {
    hango.model.script(() => ({ text: 'ok', usage: { input_tokens: 1000, output_tokens: 100 } }));
    const spans = vi.spyOn(Span.prototype, 'set');
    const first = await open();
    const { pid, argv, env } = lastLaunch();
    const second = await say(first.session_id);
    expect(sessionOf(argv)).toEqual(['--session-id', first.session_id]);
    expect(lastLaunch().pid).toBe(pid);

    await hango.restart();
    expect([await isRunning(pid), existsSync(env.TMPDIR)]).toEqual([false, false]);
    const third = await say(first.session_id, 'THIRD');
    expect(sessionOf(lastLaunch().argv)).toEqual(['--resume', first.session_id]);
    expect(['FIRST', 'SECOND', 'THIRD'].map((word) => occurrences(lastRequest().transcript, word))).toEqual([1, 1, 1]);
    expect(first.usage).toMatchObject({ input_tokens: 1000, output_tokens: 100, cost_usd: 0, num_turns: 1 });
    expect(first.usage.api_equivalent_cost_usd).toBeGreaterThan(0);
    expect([second.usage, third.usage]).toEqual([first.usage, first.usage]);
    const attempts = spans.mock.calls.map(([set]) => set).filter((set) => 'hango.claudecli.warm' in set);
    expect(attempts.map((set) => [set['hango.claudecli.session_mode'], set['hango.claudecli.warm']])).toEqual([
      ['new', false],
      ['resume', true],
      ['resume', true],
    ]);
    spans.mockRestore();
  });

  test('is restarted when the prompt or the tools change', async () => {
    const id = await hango.agent('claude_cli', { system_prompt: 'OLD-PROMPT', tools: ['send', 'look'] });
    const { session_id } = await hango.admin.run({ agent_id: id });
    await hango.admin.patch(`/v1/agents/${id}`, { system_prompt: 'NEW-PROMPT' });
    await say(session_id);
    expect(JSON.stringify(lastRequest().body.system)).toMatch(/^(?!.*OLD-PROMPT).*NEW-PROMPT/);
    await hango.admin.patch(`/v1/agents/${id}`, { tools: ['look'] });
    await say(session_id);
    expect(lastRequest().toolNames).not.toContain('mcp__hango__send');
  });

  test('stops when it is the fourth idle one', async () => {
    await open();
    const { pid } = lastLaunch();
    for (let more = 0; more < 2; more++) await open();
    expect(await isRunning(pid)).toBe(true);
    await open();
    await expect.poll(() => isRunning(pid)).toBe(false);
  });

  test.each(['0', '50ms'])('stops after an idle time of %s, and loses nothing', (HANGO_CLAUDE_CLI_IDLE) =>
    under({ HANGO_CLAUDE_CLI_IDLE }, async () => {
      const { session_id } = await open();
      await expect.poll(() => isRunning(lastLaunch().pid)).toBe(false);
      await say(session_id);
      expect(sessionOf(lastLaunch().argv)[0]).toBe('--resume');
      expect(occurrences(lastRequest().transcript, 'FIRST')).toBe(1);
    }),
  );

  test('survives a cancel, and executes the next run', async () => {
    hango.model.queue({ text: 'Half', hold: never });
    const run = await hango.admin.start({ agent_id });
    await run.until('text-delta');
    const { pid } = lastLaunch();
    await hango.admin.post(`/v1/runs/${run.id}/cancel`);
    expect(await run.finish()).toMatchObject({ status: 'cancelled', output: 'Half' });
    expect(await say(run.sessionId)).toMatchObject({ output: 'ok' });
    expect(lastLaunch().pid).toBe(pid);
  });

  test('is forgotten with all its files, and no other session is', async () => {
    const [kept, forgotten] = [(await open()).session_id, (await open()).session_id];
    const other = await startClaudeCli(parseConfig(hango.env), await createLog('silent'));
    expect(await isRunning(lastLaunch().pid)).toBe(true);
    await other.forget(forgotten);
    await other.close();
    expect(await isRunning(lastLaunch().pid)).toBe(false);
    await hango.restart();
    expect(pathsUnder(hango.dir).filter((path) => path.includes(forgotten))).toEqual([]);
    expect(transcriptOf(kept)).toBeDefined();
  });
});

describe('the stream', () => {
  test('gives one message for a response of many blocks, and read-only calls run side by side', async () => {
    const counts = watchCounter('bridgeCalls');
    const both = gate();
    probe.act = async () => {
      if (probe.ran.length === 2) both.open();
      return both.promise.then(() => 'seen');
    };
    hango.model.queue({ thinking: 'Hm.', text: ['Let me', ' look.'], calls: [call('look', 'a'), call('look', 'b')] });
    const run = await open();
    expect(run).toMatchObject({ status: 'succeeded', iterations: 2, usage: { num_turns: 3 } });
    expect(await roles(run.session_id)).toEqual(['user', 'assistant', 'tool', 'tool', 'assistant']);
    expect(await hango.sql(`select 1 from usage_records where run_id = '${run.id}'`)).toHaveLength(2);
    expect(counts).toEqual(Array(2).fill({ tool: 'look', status: 'ok' }));
  });

  test('gives the result of a call that never reaches the bridge', async () => {
    hango.model.queue({ calls: [{ name: 'Bash', input: { command: 'ls' } }] });
    const messages = await hango.admin.messages((await open()).session_id);
    expect(messages[2].content).toMatchObject([
      { name: 'bash', is_error: true, text: expect.stringContaining('No such tool') },
    ]);
    expect(messages[3].text).toBe('ok');
  });

  test('discards the text of a cut response', async () => {
    hango.model.queue({ text: 'Lost', cut: 'text' }, 'Whole');
    const run = await open();
    expect(run).toMatchObject({ output: 'Whole', text: 'Whole', iterations: 1 });
    expect(run.events.map(({ type }) => type)).toContain('text-reset');
  });

  test('never runs a call that was cut', async () => {
    hango.model.queue({ calls: [call('send', 'lost')], cut: 'call' }, 'Whole');
    const run = await open();
    expect([run.output, probe.ran]).toEqual(['Whole', []]);
  });

  test('takes a response that the CLI fetched without streaming', async () => {
    const whole = { text: 'Whole.', calls: [call('send', 'a'), call('send', 'b')] };
    hango.model.queue({ text: 'Lost', streamError: 'overloaded_error' }, whole);
    const run = await open();
    expect(run).toMatchObject({ text: 'Whole.ok', iterations: 2 });
    expect(probe.ran).toEqual(['send a', 'send b']);
  });

  test('joins an answer that the CLI continued past the output limit', async () => {
    hango.model.queue({ text: 'One ha', stopReason: 'max_tokens' }, 'lf.');
    expect(await open()).toMatchObject({ output: 'One half.', text: 'One half.', stop_reason: 'end_turn' });
  });

  test.each(['max_tokens', 'refusal'])('ends with %s when every response does', async (stopReason) => {
    hango.model.script(() => ({ text: 'Part', stopReason }));
    const run = await open();
    expect(run).toMatchObject({ status: 'succeeded', stop_reason: stopReason });
    expect(run.output).not.toContain('API Error');
  });

  test('keeps no refused text beside its replacement, and tells of the other model', async () => {
    const refused = { text: 'REFUSED', stopReason: 'refusal', category: 'cyber' };
    hango.model.queue(refused, refused, 'Instead.');
    const run = await hango.admin.start({
      agent_id: await hango.agent('claude_cli', { model: 'opus' }),
      input: 'FIRST',
    });
    expect((await run.until('notice')).data.code).toBe('model_fallback');
    const { data } = await run.until('run-finished');
    expect(data.output).toBe('Instead.');
    expect(JSON.stringify(await hango.admin.messages(data.session_id))).not.toContain('REFUSED');
  });

  test.each([
    ['claude_code_version_too_old', 'cli_outdated'],
    ['organization_on_hold', 'provider_account_refused'],
  ])('keeps the message when the account draws %s', async (error_code, code) => {
    hango.model.script(() => ({
      status: 400,
      error: { type: 'invalid_request_error', message: 'no', details: { error_code } },
    }));
    const run = await open();
    expect(run.error?.code).toBe(code);
    expect(await roles(run.session_id)).toEqual(['user']);
  });

  test('is not silent while a tool runs or a retry is awaited', () =>
    under({ HANGO_SILENCE_TIMEOUT: '1500ms' }, async () => {
      probe.act = () => new Promise((resolve) => setTimeout(resolve, 1800, 'late'));
      hango.model.queue({ calls: [call('send')] }, apiError(529, 'overloaded_error', { 'retry-after': '2' }));
      const run = await open();
      expect(run).toMatchObject({ status: 'succeeded', output: 'ok' });
      expect(run.events.find(({ type }) => type === 'notice')?.data.code).toBe('retrying');
    }));
});

describe('the history', () => {
  function expectRebuilt(sessionId: string) {
    expect(sessionOf(lastLaunch().argv)).toEqual(['--session-id', expect.not.stringContaining(sessionId)]);
    expect(lastRequest().lastUserText).toMatch(/earlier conversation.*"user":"FIRST".*"assistant":"ok".*LAST/s);
    expect(occurrences(lastRequest().transcript, 'FIRST')).toBe(1);
  }

  test.each([
    ['deleted', (path: string) => rmSync(path)],
    ['empty', (path: string) => writeFileSync(path, '')],
  ])('is rebuilt when the transcript is %s', async (_, spoil) => {
    const { session_id } = await open();
    await hango.restart({}, () => spoil(transcriptOf(session_id)));
    expect((await say(session_id, 'LAST')).status).toBe('succeeded');
    expectRebuilt(session_id);
  });

  test('is whole after the transcript was deleted under a live process', async () => {
    const { session_id } = await open();
    await expect.poll(() => readFileSync(transcriptOf(session_id), 'utf8')).toContain('"role":"assistant"');
    rmSync(transcriptOf(session_id));
    await say(session_id, 'THIRD');
    await hango.restart();
    await say(session_id, 'LAST');
    expectRebuilt(session_id);
  });

  test('is not rebuilt when set to fail', async () => {
    const { session_id } = await open();
    await under({ HANGO_CLAUDE_CLI_ON_MISSING_SESSION: 'fail' }, async () => {
      const exits = watchCounter('exits');
      rmSync(transcriptOf(session_id));
      expect((await say(session_id)).error.code).toBe('cli_session_missing');
      expect(exits).toEqual([{ outcome: 'session_missing' }]);
    });
  });

  test('is rebuilt after turns on another provider', async () => {
    const id = await hango.agent('claude_cli');
    const { session_id } = await hango.admin.run({ agent_id: id, input: 'FIRST' });
    await hango.admin.patch(`/v1/agents/${id}`, { provider: 'anthropic', model: 'claude-sonnet-5-6' });
    await say(session_id);
    await hango.admin.patch(`/v1/agents/${id}`, { provider: 'claude_cli', model: 'sonnet' });
    await say(session_id, 'LAST');
    expectRebuilt(session_id);
    expect(occurrences(lastRequest().transcript, 'SECOND')).toBe(1);
  });

  test('is rebuilt without an input that the model refuses', async () => {
    hango.model.script(({ transcript }) =>
      transcript.includes('BAD') ? invalidRequest('Output blocked by content filtering policy') : 'ok',
    );
    const { session_id } = await open();
    expect(await say(session_id, 'BAD')).toMatchObject({ output: null, error: { code: 'input_refused' } });
    expect((await say(session_id, 'LAST')).status).toBe('succeeded');
    expectRebuilt(session_id);
  });

  test('is restated to a run that goes on after a drain', async () => {
    hango.model.queue({ calls: [call('send', 'once')] }, { text: 'Half', hold: never });
    const run = await hango.admin.start({ agent_id, input: 'FIRST' });
    await run.until('text-delta');
    await run.close();
    hango.model.queue({ calls: [call('send', 'once')] });
    const resumed = hango.model.nextRequest();
    await hango.restart();
    expect((await resumed).lastUserText).toMatch(
      /^\[hango: resumed after interruption\].*refused nothing.*FIRST.*"tool":"send".*"result":"done"/ms,
    );
    expect(await (await hango.admin.follow(run.id)).finish()).toMatchObject({ status: 'succeeded', output: 'ok' });
    expect(sessionOf(lastLaunch().argv)).toEqual(['--resume', run.sessionId]);
    expect(probe.ran).toEqual(['send once']);
  });
});

describe('a failure', () => {
  test('to authenticate is not retried ten times', async () => {
    hango.model.script(() => apiError(401, 'authentication_error'));
    const { error, session_id } = await open();
    expect(error).toMatchObject({ code: 'cli_not_signed_in', message: expect.stringContaining('claude auth login') });
    expect(hango.model.requests).toHaveLength(2);
    hango.model.reset();
    expect((await say(session_id)).output).toBe('ok');
  });

  test('at the usage limit names the reset time', async () => {
    const reset = Math.floor(Date.now() / 1000) + 3600;
    const limit = { status: 'rejected', reset: String(reset), 'representative-claim': 'five_hour' };
    const headers = Object.entries(limit).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, value]);
    hango.model.script(() => apiError(429, 'rate_limit_error', Object.fromEntries(headers)));
    const { error, output } = await open();
    expect([error.code, output]).toEqual(['cli_usage_limit', null]);
    expect(error.message).toContain(new Date(reset * 1000).toISOString().slice(0, 19));
    expect(Date.parse(error.resets_at)).toBe(reset * 1000);
  });

  test('to find the model has its code, as has a name that would pass for a flag', async () => {
    hango.model.script(() => apiError(404, 'not_found_error'));
    expect((await open()).error.code).toBe('model_not_found');
    const id = await hango.agent('claude_cli');
    await hango.sql(`update agents set model = '--bare' where id = '${id}'`);
    expect((await hango.admin.run({ agent_id: id })).error.code).toBe('model_not_found');
    expect(lastLaunch().argv).not.toContain('--bare');
  });

  test('of the process is reported, and the next run has the whole history', async () => {
    hango.model.queue({ text: 'Half', hold: never });
    const run = await hango.admin.start({ agent_id, input: 'FIRST' });
    await run.until('text-delta');
    process.kill(lastLaunch().pid, 'SIGKILL');
    expect((await run.finish()).error.code).toBe('cli_crashed');
    expect((await say(run.sessionId)).output).toBe('ok');
    expect(occurrences(lastRequest().transcript, 'FIRST')).toBe(1);
  });

  test.each([
    ['cli_would_bill_api', { ANTHROPIC_API_KEY: 'dummy' }],
    ['cli_would_bill_api', { ANTHROPIC_AUTH_TOKEN: 'dummy' }],
    ['cli_not_signed_in', { CLAUDE_CODE_OAUTH_TOKEN: '' }],
  ])('%s comes before any prompt, with %o', (code, env) =>
    under({ HANGO_CLAUDE_CLI_PATH: writeClaudeWrapper(scratchDir(), hango.model.url, env).path }, async () => {
      expect((await open()).error.code).toBe(code);
      expect(hango.model.requests).toEqual([]);
    }),
  );
});
