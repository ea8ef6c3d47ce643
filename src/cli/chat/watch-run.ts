import type { Question } from '../../core/runs/run.ts';
import { HangoError, messageOf } from '../../platform/errors.ts';
import type { ApiClient, ApiRun } from '../support/api-client.ts';
import type { Keyboard } from './keyboard.ts';
import { printStatus, Screen } from './screen.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Shows a run until it ends. Ctrl-C cancels the run, and so does a question if there is no `keyboard` to answer it. */
export async function watchRun(api: ApiClient, starting: Promise<ApiRun>, keyboard?: Keyboard): Promise<ApiRun> {
  const screen = new Screen();
  const following = new AbortController();
  const post = async (action: string, body?: object): Promise<void> =>
    api.request('POST', `/v1/runs/${(await starting).id}/${action}`, body);
  const cancel = (): void => void post('cancel').catch((error: unknown) => following.abort(error));
  const onLost = (): void => {
    screen.endLine();
    printStatus('The connection is lost. Trying again.');
  };
  let openQuestion: { callId: string; closing: AbortController } | undefined;
  let isUnanswerable = false;

  /** Events keep being read while this waits, because the question may expire or be answered from another client. */
  async function ask(keys: Keyboard, question: Question, closed: AbortSignal): Promise<void> {
    while (!closed.aborted) {
      const typed = await keys.read(question.approval ? `${question.choices.join(' or ')}? ` : '? ', closed);
      if (closed.aborted) return;
      if (typed === undefined) return cancel();
      if (!typed.trim()) continue;
      try {
        return await post('answer', { answer: expandAnswer(typed.trim(), question), question_id: question.id });
      } catch (error) {
        printStatus(messageOf(error), 'red');
      }
    }
  }

  keyboard?.on('interrupt', cancel);
  for (const signal of SIGNALS) process.on(signal, cancel);
  try {
    const { id } = await starting;
    for await (const event of api.follow(id, following.signal, onLost)) {
      const { type, data } = event;
      const isSettled = type === 'tool-result' && data.id === openQuestion?.callId;
      if (isSettled || ['question', 'text-delta', 'run-finished'].includes(type)) openQuestion?.closing.abort();
      screen.show(event);
      if (type === 'question' && keyboard) {
        openQuestion = { callId: data.call_id, closing: new AbortController() };
        ask(keyboard, data, openQuestion.closing.signal).catch((error: unknown) => following.abort(error));
      } else if (type === 'question') {
        isUnanswerable = true;
        cancel();
      }
      if (type !== 'run-finished') continue;
      if (!isUnanswerable || data.status !== 'cancelled') return data;
      throw new HangoError(
        'unanswered',
        'The run was cancelled, because it asked a question. Use a terminal to answer.',
      );
    }
    throw new HangoError('internal_error', `The events of run ${id} stopped before its end.`);
  } finally {
    openQuestion?.closing.abort();
    screen.endLine();
    keyboard?.off('interrupt', cancel);
    for (const signal of SIGNALS) process.off(signal, cancel);
  }
}

/** Expands "y" to "yes" for an approval, and a number to the choice at that position, unless the number is a choice. */
function expandAnswer(typed: string, { approval, choices }: Question): string {
  if (approval) return /^y$/i.test(typed) ? 'yes' : typed;
  return /^\d+$/.test(typed) && !choices.includes(typed) ? (choices[Number(typed) - 1] ?? typed) : typed;
}
