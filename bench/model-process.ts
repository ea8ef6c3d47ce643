import { type ModelRequest, type Reply, startScriptedModel } from '../test/support/scripted-model.ts';
import { DELTAS, repeatsIn } from './answer.ts';

/** The last line of a message can ask for something else than the usual answer. */
function reply({ lastUserText }: ModelRequest): Reply {
  const [order, amount] = lastUserText.slice(lastUserText.lastIndexOf('\n') + 1).split(' ');
  if (order === 'call') return { calls: [{ name: 'large__result', input: { bytes: Number(amount) } }] };
  // The person is asked about this address, and never allows it.
  if (order === 'open') return { calls: [{ name: 'web_fetch', input: { url: 'https://news.invalid/?q=made-up' } }] };
  if (order === 'run') {
    const files = lastUserText.match(/(?<=, id )[\da-f-]{36}/g) ?? [];
    const code = lastUserText.slice(lastUserText.lastIndexOf('\nrun ') + '\nrun '.length);
    return { calls: [{ name: 'run_code', input: { code, files } }] };
  }
  if (order === 'send')
    return { calls: [{ name: 'file_send', input: { id: /, id ([\da-f-]{36})/.exec(lastUserText)?.[1] } }] };
  if (order === 'short') return 'Noted.';
  if (order === 'hang') return { text: DELTAS, hold: new Promise(() => {}) };
  if (order === 'slowly') return { text: DELTAS, gapMs: 100 };
  return {
    text: order === 'repeat' ? Array.from({ length: repeatsIn(`${order} ${amount}`) }, () => DELTAS).flat() : DELTAS,
  };
}

const model = await startScriptedModel(reply, { keepRequests: false });
console.log(model.url);
