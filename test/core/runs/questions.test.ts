import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readApproval } from '../../../src/core/words/index.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { never } from '../../support/probe-tools.ts';

let hango: Hango;
let agent_id: string;
beforeAll(async () => {
  hango = await startHango({ env: { HANGO_RUN_DEADLINE: '1500ms', HANGO_MAX_CONCURRENT: '1' } });
  agent_id = await hango.agent();
});
afterAll(() => hango.stop());

const ask = (question: string) => ({ calls: [{ name: 'ask_user', input: { question }, id: 'toolu_same' }] });

async function waitingRun() {
  hango.model.queue(ask('First?'));
  const stream = await hango.admin.start({ agent_id });
  const { data: question } = await stream.until('question');
  const answer = (body: object, client = hango.admin) => client.request('POST', `/v1/runs/${stream.id}/answer`, body);
  return { ...stream, question, answer };
}

test('an answer is taken once, from the person asked, for the question that it names', async () => {
  const run = await waitingRun();
  hango.model.queue(ask('Second?'));
  expect((await run.answer({ answer: 'mine' }, await hango.member({ role: 'admin' }))).status).toBe(404);
  expect((await run.answer({ answer: 'one' })).status).toBe(200);
  expect((await run.until('question')).data.text).toBe('Second?');
  expect(await run.answer({ answer: 'late', question_id: run.question.id })).toMatchObject({ status: 409 });
  await run.answer({ answer: 'two' });
  await run.finish();
  expect(await run.answer({ answer: 'three' })).toMatchObject({
    status: 409,
    body: { error: { code: 'no_question' } },
  });
});

test('waiting uses up no deadline, and later runs of the session keep their place', async () => {
  const run = await waitingRun();
  const later = await hango.admin.start({ session_id: run.sessionId, input: 'later' });
  expect((await hango.admin.request('POST', `/v1/sessions/${run.sessionId}/clear`)).body.error.code).toBe(
    'session_busy',
  );
  // The passing of time is what is tested.
  await sleep(1600);
  await run.answer({ answer: 'now' });
  expect([(await run.finish()).status, (await later.finish()).status]).toEqual(['succeeded', 'succeeded']);
  expect((await hango.admin.messages(run.sessionId)).map(({ text }) => text)).toEqual([
    'hi',
    '',
    '',
    'ok',
    'later',
    'ok',
  ]);
});

test('steering ends the wait', async () => {
  const run = await waitingRun();
  expect((await hango.admin.run({ session_id: run.sessionId, input: 'never mind', steer: true })).status).toBe(
    'succeeded',
  );
  expect(await run.finish()).toMatchObject({ status: 'cancelled', stop_reason: 'steered', question: null });
});

test('a question expires with a clear end, and the session goes on', async () => {
  await hango.restart({ HANGO_QUESTION_TIMEOUT: '200ms' });
  const run = await waitingRun();
  expect(await run.finish()).toMatchObject({ status: 'failed', error: { code: 'question_expired' } });
  expect((await hango.admin.run({ session_id: run.sessionId })).status).toBe('succeeded');
  expect(hango.model.refusals).toEqual([]);
});

test('after a question, the same question is put again and the same effect happens again', async () => {
  await hango.restart();
  const again = { calls: [{ name: 'ask_user', input: { question: 'Another?' } }] };
  const remind = { calls: [{ name: 'reminder_create', input: { text: 'Tea', in_minutes: 60 } }] };
  hango.model.queue(remind, again, remind, again, again);
  const run = await hango.admin.start({ agent_id });
  for (const answer of ['yes', 'no', 'still no']) {
    await run.until('question');
    await hango.admin.post(`/v1/runs/${run.id}/answer`, { answer });
  }
  await run.finish();
  expect(hango.model.requests.at(-1)?.toolResults[0].text).toContain('still no');
  expect((await hango.admin.get('/v1/reminders')).data).toHaveLength(2);
});

test('an answer outlasts a steer that overtakes it', async () => {
  const run = await waitingRun();
  hango.model.queue({ text: ['busy', '.'], hold: never });
  const blocker = await hango.admin.start({ agent_id });
  await blocker.until('text-delta');
  await run.answer({ answer: 'the blue one' });
  const steering = await hango.admin.start({ session_id: run.sessionId, steer: true });
  await hango.admin.post(`/v1/runs/${blocker.id}/cancel`);
  await steering.finish();
  expect(hango.model.requests.at(-1)?.transcript).toContain('the blue one');
});

test.each([
  ['Cho phép', true],
  ['@family_bot Yes!', true],
  ['Vâng'.normalize('NFD'), true],
  ['Cô', false],
  ['yes, but not today', false],
])('"%s" approves: %s', (answer, approves) => {
  expect(readApproval(answer) !== 'no').toBe(approves);
});
