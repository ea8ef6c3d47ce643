import { startScriptedModel } from '../test/support/scripted-model.ts';
import { DELTAS } from './answer.ts';

const model = await startScriptedModel(() => ({ text: DELTAS }), { keepRequests: false });
console.log(model.url);
