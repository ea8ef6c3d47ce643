import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { CallTracker } from '../../../../src/runtimes/claude-cli/turn/calls.ts';
import { TurnControl } from '../../../../src/runtimes/claude-cli/turn/control.ts';

test('an interrupted call is answered only when the CLI has stopped, so that it asks the model nothing more', async () => {
  const stop = new AbortController();
  const call = () => once(stop.signal, 'abort').then(() => Promise.reject(stop.signal.reason));
  const turn = { tools: { specs: [], call } } as unknown as ConstructorParameters<typeof CallTracker>[0];
  const calls = new CallTracker(turn, new TurnControl(stop.signal, 60_000));
  calls.add([{ type: 'tool_call', id: 'one', name: 'send', input: {} }]);
  const replied = vi.fn<(error: unknown) => void>();
  const reply = calls.call('send', 'one').catch(replied);
  await nextTurn();

  stop.abort();
  await nextTurn();
  expect(replied).not.toHaveBeenCalled();

  await calls.finish();
  await reply;
  expect(replied).toHaveBeenCalledWith(stop.signal.reason);
});
