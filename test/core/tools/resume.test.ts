import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decide } from '../../../src/core/tools/resume.ts';

const id = fc.constantFrom('a', 'b', 'c');
const fingerprint = fc.constantFrom('x', 'y');
const result = fc.option(fc.record({ text: fc.constantFrom('one', 'two'), isError: fc.boolean() }));
const tool = fc.record({ effect: fc.constantFrom('none', 'database', 'outside'), native: fc.boolean() });
const call = fc.record({ id, fingerprint, tool });
const answer = fc.record({ callId: id, fingerprint, asked: fc.constant('?'), text: fc.constantFrom('yes', 'no') });
const past = fc.record({
  state: fc.constant('running'),
  stored: fc.uniqueArray(fc.record({ callId: id, fingerprint, result }), {
    selector: (each) => each.callId + each.fingerprint,
  }),
  replayedAs: fc.constant(new Map()),
  answer: fc.option(answer),
  isAnswerUnused: fc.boolean(),
  wasEverInterrupted: fc.boolean(),
  isModelUpToDate: fc.boolean(),
});

const check = (predicate) => fc.assert(fc.property(call, past, predicate), { seed: 14, numRuns: 2000 });

test('a call never runs under an id that is stored for it', () => {
  check((call, past) => {
    const { id, action } = decide(call, past);
    const isStored = past.stored.some((each) => each.callId === id && each.fingerprint === call.fingerprint);
    expect(isStored && action === 'run').toBe(false);
  });
});

test('a call is denied exactly when the person said no to it', () => {
  check((call, past) => {
    const { id, action } = decide(call, past);
    const { answer } = past;
    const isRefused = answer?.text === 'no' && answer.callId === id && answer.fingerprint === call.fingerprint;
    expect(action === 'deny').toBe(isRefused);
  });
});

test('an answer passes to another call only if that has the same arguments', () => {
  check((call, past) => {
    const takesOver = past.isAnswerUnused && past.answer?.fingerprint === call.fingerprint;
    expect(decide(call, past).id).toBe(takesOver ? past.answer.callId : call.id);
  });
});

test('after an interruption, each stored effect stands for exactly one repeat', () => {
  check((call, before) => {
    const past = { ...before, answer: null, wasEverInterrupted: true, replayedAs: new Map() };
    const effects = past.stored.filter(
      (each) => each.fingerprint === call.fingerprint && (call.tool.native || !each.result?.isError),
    );
    const actions = ['p', 'q', 'r', 's'].map((id) => {
      const decision = decide({ ...call, id }, past);
      if (decision.twin) past.replayedAs.set(decision.twin, id);
      return decision.action;
    });
    const replays = call.tool.effect === 'none' ? 0 : effects.length;
    expect(actions).toEqual([...Array(replays).fill('replay'), ...Array(4 - replays).fill('run')]);
  });
});

test('a call that was cut off, or that another run made, never runs', () => {
  check((call, past) => {
    expect(decide({ ...call, resultIfCutOff: { text: 'cut', isError: true } }, past).action).not.toBe('run');
    for (const state of ['waiting', 'ended']) {
      const decision = decide(call, { state, answer: past.answer, askingCallId: 'a' });
      expect(decision).toMatchObject({ id: call.id, action: 'replay', result: { isError: true } });
    }
  });
});

test('a repeat after another call is not passed off as done, since that call may have undone it', () => {
  const on = { callId: 'a', fingerprint: 'on', result: { text: 'The light is on.', isError: false } };
  const off = { callId: 'b', fingerprint: 'off', result: { text: 'The light is off.', isError: false } };
  const again = { id: 'c', fingerprint: 'on', tool: { effect: 'outside' } };
  const past = { state: 'running', replayedAs: new Map(), answer: null, wasEverInterrupted: true };
  expect(decide(again, { ...past, stored: [on] }).result).toEqual(on.result);
  expect(decide(again, { ...past, stored: [on, off] }).result.text).toContain('Make it once more');
});
