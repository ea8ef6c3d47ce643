import { rmSync } from 'node:fs';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Hango, MODELS, startHango } from '../../support/hango.ts';
import { never } from '../../support/probe-tools.ts';
import { pathsUnder } from './observe.ts';

const SEEDS = [1, 2];

/** The model of a session's log: the marks said in each run. */
interface Log {
  id: string;
  runs: { marks: string[]; summary?: boolean }[];
}

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true });
});
afterAll(() => hango.stop());

async function conversation() {
  const { admin, model } = hango;
  const agent_id = await hango.agent('claude_cli', { system_prompt: 'prompt-0' });
  const logs: Log[] = [{ id: (await admin.post('/v1/sessions', { agent_id })).id, runs: [] }];
  let [marks, prompt] = [0, 'prompt-0'];
  const mark = () => `mark-${++marks}`;
  const post = (action: string) => admin.post(`/v1/sessions/${logs[0].id}/${action}`);
  const shown = () =>
    logs[0].runs.slice(
      Math.max(
        0,
        logs[0].runs.findLastIndex(({ summary }) => summary),
      ),
    );
  const useProvider = (provider: keyof typeof MODELS) =>
    admin.patch(`/v1/agents/${agent_id}`, { provider, model: MODELS[provider] });

  function checkRequest(...input: string[]) {
    const { transcript, body } = model.requests.at(-1)!;
    expect(transcript.match(/mark-\d+/g)).toEqual([...shown().flatMap((run) => run.marks), ...input]);
    expect(JSON.stringify(body.system).match(/prompt-\d+/g)).toEqual([prompt]);
  }

  async function say(steer = false) {
    const [input, answer] = [mark(), mark()];
    model.queue(answer);
    expect(await admin.run({ session_id: logs[0].id, input, steer })).toMatchObject({ output: answer });
    checkRequest(input);
    logs[0].runs.push({ marks: [input, answer] });
  }

  return {
    say: () => say(),
    restart: () => hango.restart(),
    async deleteTranscripts() {
      for (const path of pathsUnder(hango.claude.home))
        if (path.includes(logs[0].id) && path.endsWith('.jsonl')) rmSync(path, { force: true });
    },
    async rewind() {
      const last = logs[0].runs.findLastIndex(({ summary }) => !summary);
      if (last < 0) return;
      await post('rewind');
      logs[0].runs.length = last;
    },
    async steer() {
      const [input, half] = [mark(), mark()];
      model.queue({ text: half, hold: never });
      const first = await admin.start({ session_id: logs[0].id, input });
      await first.until('text-delta');
      checkRequest(input);
      logs[0].runs.push({ marks: [input, half] });
      await say(true);
      await first.finish();
    },
    async clear() {
      await post('clear');
      logs[0].runs = [];
    },
    async compact() {
      if (shown().every(({ summary }) => summary)) return;
      const summary = mark();
      model.queue(summary);
      expect((await (await admin.follow((await post('compact')).id)).finish()).status).toBe('succeeded');
      checkRequest();
      logs[0].runs.push({ marks: [summary], summary: true });
    },
    async fork() {
      logs.unshift({ id: (await post('fork')).id, runs: [...logs[0].runs] });
    },
    async changeBranch() {
      logs.push(logs.shift()!);
    },
    async editPrompt() {
      prompt = `prompt-${++marks}`;
      await admin.patch(`/v1/agents/${agent_id}`, { system_prompt: prompt });
    },
    async visitApi() {
      await useProvider('anthropic');
      await say();
      await useProvider('claude_cli');
    },
  };
}

test.each(SEEDS)('each request holds the right history, exactly once, in random sequence %i', async (seed) => {
  const steps = await conversation();
  // Every operation once, among enough turns that some come in a row and some do not.
  const all = [...Object.keys(steps), ...Array(6).fill('say')];
  const [order] = fc.sample(fc.shuffledSubarray(all, { minLength: all.length }), { seed, numRuns: 1 });
  const done: string[] = [];
  for (const name of ['say', ...order, 'say']) {
    done.push(name);
    await steps[name]().catch((cause: Error) => {
      throw new Error(`after ${done.join(', ')}`, { cause });
    });
  }
  expect(hango.model.refusals).toEqual([]);
});
