import type { Question } from '../../core/runs/run.ts';
import { HangoError, messageOf } from '../../platform/errors.ts';
import type { ApiClient, ApiRun } from '../support/api-client.ts';
import type { Keyboard } from './keyboard.ts';
import { note, Screen } from './screen.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Shows a run to its end. Ctrl-C cancels it, and so does a question that there is no keyboard to answer. */
export async function watchRun(api: ApiClient, starting: Promise<ApiRun>, keyboard?: Keyboard): Promise<ApiRun> {
  const screen = new Screen();
  const following = new AbortController();
  const post = async (action: string, body?: object): Promise<void> =>
    api.request('POST', `/v1/runs/${(await starting).id}/${action}`, body);
  const cancel = (): void => void post('cancel').catch((error: unknown) => following.abort(error));
  const lost = (): void => {
    screen.endLine();
    note('The connection is lost. Trying again.');
  };
  let open: { callId: string; closing: AbortController } | undefined;
  let isUnanswerable = false;

  /** Runs beside the stream, because the question may expire or be answered elsewhere. */
  async function ask(keys: Keyboard, question: Question, closed: AbortSignal): Promise<void> {
    while (!closed.aborted) {
      const typed = await keys.read(question.approval ? `${question.choices.join(' or ')}? ` : '? ', closed);
      if (closed.aborted) return;
      if (typed === undefined) return cancel();
      if (!typed.trim()) continue;
      try {
        return await post('answer', { answer: answerOf(typed.trim(), question), question_id: question.id });
      } catch (error) {
        note(messageOf(error), 'red');
      }
    }
  }

  keyboard?.on('interrupt', cancel);
  for (const signal of SIGNALS) process.on(signal, cancel);
  try {
    const { id } = await starting;
    for await (const event of api.follow(id, following.signal, lost)) {
      const { type, data } = event;
      const isSettled = type === 'tool-result' && data.id === open?.callId;
      if (isSettled || ['question', 'text-delta', 'run-finished'].includes(type)) open?.closing.abort();
      screen.show(event);
      if (type === 'question' && keyboard) {
        open = { callId: data.call_id, closing: new AbortController() };
        ask(keyboard, data, open.closing.signal).catch((error: unknown) => following.abort(error));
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
    open?.closing.abort();
    screen.endLine();
    keyboard?.off('interrupt', cancel);
    for (const signal of SIGNALS) process.off(signal, cancel);
  }
}

/** A number stands for that choice, unless it is a choice itself. */
function answerOf(typed: string, { approval, choices }: Question): string {
  if (approval) return /^y$/i.test(typed) ? 'yes' : typed;
  return /^\d+$/.test(typed) && !choices.includes(typed) ? (choices[Number(typed) - 1] ?? typed) : typed;
}
