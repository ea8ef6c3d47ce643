import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { cancelRun } from '../../../src/core/runs/queue/cancel.ts';
import { en } from '../../../src/core/words/en.ts';
import { never, probeTools } from '../../support/probe-tools.ts';
import { gate } from '../../support/scripted-model.ts';
import { DRAFT, SEND } from '../../support/telegram-api.ts';
import { type Rig, startRig, to } from './rig.ts';

const { probe, tools } = probeTools();
let rig: Rig;
beforeAll(async () => {
  rig = await startRig({ tools });
});
afterAll(() => rig.stop());
afterEach(async () => {
  rig.telegram.settings.refuseRich = false;
  await drained();
  probe.reset();
  rig.model.reset();
});

const drained = () => expect.poll(rig.waiting).toBe(0);
const methods = (chat: { id: number }) =>
  rig.telegram.calls(to(chat, /Message/)).map(({ method }) => method.replace('Rich', ''));

/** The model's next answer pauses after its first words, until the function is called. */
function pausing(...text: string[]) {
  const { promise, open } = gate();
  rig.model.queue({ text, hold: promise });
  return open;
}

test.each([false, true])(
  'a private chat sees a draft with a stop button, then the answer (rich refused: %s)',
  async (refused) => {
    rig.telegram.settings.refuseRich = refused;
    const an = await rig.speaker();
    const goOn = pausing('|Hello|\n|-|\n', '|there|');
    await an.run();
    const draft = await an.nextDraft('Hello');
    expect([draft.canStop, draft.markdown === undefined]).toEqual([true, refused]);
    goOn();
    await an.next();
    await drained();
    expect([an.texts(), an.draft()]).toEqual([[expect.stringMatching(/^Hello\W+there$/)], undefined]);
  },
);

test.each(['private chat', 'group'])('in a %s, the preview is plain until a table needs more', async (where) => {
  const an = await rig.speaker(where === 'group' ? { group: rig.telegram.group() } : {});
  const goOn = pausing('**Hello**', '\n\n|a|\n|-|\n|there|');
  await an.run();
  const preview = await an.sees('Hello');
  expect([preview.markdown, preview.entities]).toEqual([undefined, [{ type: 'bold', offset: 0, length: 5 }]]);
  goOn();
  await an.next('there');
  await drained();
  expect(an.messages()).toMatchObject([{ markdown: expect.stringContaining('| there |') }]);
});

test('a slow start shows thinking, and a tool a quiet line', async () => {
  const an = await rig.speaker();
  const [thought, looked] = [gate(), gate()];
  probe.act = () => looked.promise.then(() => 'seen');
  rig.model.queue(() => thought.promise.then(() => ({ text: 'One moment', calls: [{ name: 'look' }] })), 'Done');
  await an.run();
  expect(await an.nextDraft()).toMatchObject({ text: '', canStop: true });
  thought.open();
  expect((await an.nextDraft('Using look…')).text).toContain('One moment');
  looked.open();
  expect((await an.next()).text).toMatch(/^One moment\s+Done$/);
});

test('text that is taken back disappears, and a retry is named', async () => {
  const an = await rig.speaker();
  const failing = gate();
  rig.model.queue({ text: 'Wrong', hold: failing.promise, streamError: 'overloaded_error' });
  const retried = gate();
  rig.model.queue(() => retried.promise.then(() => 'Right'));
  await an.run();
  await an.nextDraft('Wrong');
  failing.open();
  expect((await an.nextDraft(en.answers.retrying)).text).not.toContain('Wrong');
  retried.open();
  expect((await an.next()).text).toBe('Right');
});

test('the drafts of a long run are paced, and each differs from the last', async () => {
  const an = await rig.speaker();
  probe.act = () => sleep(150, 'seen');
  const steps = Array.from({ length: 10 }, (_, step) => `Step ${step}. `.repeat(250));
  rig.model.queue(...steps.map((text) => ({ text, calls: [{ name: 'look', input: { text } }] })), 'Done');
  await an.run();
  await an.next('Done');
  const drafts = rig.telegram.calls(to(an, DRAFT)).filter(({ params }) => params.text);
  expect(drafts.length).toBeGreaterThan(1);
  for (const [index, { at, params }] of drafts.slice(1).entries()) {
    expect(at - drafts[index].at).toBeGreaterThan(500);
    expect(params).not.toEqual(drafts[index].params);
  }
});

test('the answer waits for a draft that is under way', async () => {
  const an = await rig.speaker();
  const held = rig.telegram.hold(to(an, DRAFT));
  const goOn = pausing('Hello');
  await an.run();
  await held.reached;
  goOn();
  await expect.poll(rig.waiting).toBe(1);
  held.release();
  await drained();
  expect([an.texts(), an.draft()]).toEqual([['Hello'], undefined]);
});

test.each([{ retryAfter: 600 }, { status: 500 }, { status: 400 }])(
  'a draft that fails with %j costs no answer',
  async (failure) => {
    const an = await rig.speaker();
    const failed = rig.telegram.fail(to(an, DRAFT), failure);
    const goOn = pausing('Hello', ' there');
    await an.run();
    await failed;
    goOn();
    expect((await an.next()).text).toBe('Hello there');
  },
);

test('a run shows nothing until the answer before it has been sent', async () => {
  const an = await rig.speaker();
  const held = rig.telegram.hold(to(an, SEND));
  const [endFirst, endSecond] = [pausing('First'), pausing('Second')];
  await an.run();
  await an.nextDraft('First');
  await an.run();
  const asked = rig.model.nextRequest();
  endFirst();
  await Promise.all([held.reached, asked]);
  await expect.poll(() => rig.sql("select from run_events where events::text like '%Second%'")).toHaveLength(1);
  expect(an.draft()?.text).toBe('First');
  held.release();
  await an.nextDraft('Second');
  endSecond();
  await an.next('Second');
  expect(an.texts()).toEqual(['First', 'Second']);
});

test('a stopped run keeps what it had said', async () => {
  const an = await rig.speaker();
  rig.model.queue({ text: ['Half', ' of it'], hold: never });
  const run = await an.run();
  await an.nextDraft('Half');
  await cancelRun(rig.services, an.actor, run.id);
  await an.next(en.answers.stopped);
  expect(an.texts()).toEqual(['Half', en.answers.stopped]);
});

test('in a topic, 4,000 characters in 400 deltas are one message with one edit', async () => {
  const an = await rig.speaker({ group: rig.telegram.group('Family', { forum: true }), threadId: 55 });
  const words = Array.from({ length: 400 }, (_, index) => `word${10_000 + index} `);
  const goOn = pausing(...words);
  await an.run();
  await an.sees(words[0].trim());
  goOn();
  await an.sees('word10399');
  await drained();
  expect(an.texts()).toEqual([words.join('').trim()]);
  expect(methods(an)).toEqual(['sendMessage', 'editMessageText']);
});

test("a group's message is edited while the run goes on, and not when the answer adds nothing", async () => {
  const an = await rig.speaker({ group: rig.telegram.group() });
  const looking = gate();
  rig.model.queue({ text: 'One', hold: looking.promise, calls: [{ name: 'look' }] });
  const goOn = pausing('Two');
  const { id } = await an.run();
  await an.sees('One');
  looking.open();
  await an.sees('Two');
  goOn();
  await expect
    .poll(async () => (await rig.sql(`select status from runs where id = '${id}'`))[0].status)
    .toBe('succeeded');
  await drained();
  expect(methods(an)).toEqual(['sendMessage', 'editMessageText']);
});

test("after a takeover, a group's message becomes the answer", async () => {
  const an = await rig.speaker({ group: rig.telegram.group() });
  const goOn = pausing('Hello', ' there');
  await an.run();
  await an.sees('Hello');
  await rig.restartOutbound();
  goOn();
  await an.sees('Hello there');
  await drained();
  expect(an.texts()).toEqual(['Hello there']);
});

test("the answer is sent anew if a group's message was deleted", async () => {
  const group = rig.telegram.group();
  const an = await rig.speaker({ group });
  const goOn = pausing('Hello', ' there');
  await an.run();
  await an.sees('Hello');
  group.state().messages.length = 0;
  goOn();
  expect((await an.next()).text).toBe('Hello there');
});

test('a run that was made elsewhere is picked up', async () => {
  const an = await rig.speaker();
  const goOn = pausing('Hello', ' there');
  await rig.restartOutbound(an.create);
  await an.nextDraft('Hello');
  goOn();
  expect((await an.next()).text).toBe('Hello there');
});
