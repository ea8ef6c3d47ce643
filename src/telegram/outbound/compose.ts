import type { Button, Delivery, Payload } from '../../core/outbox/outbox.ts';
import { explain, type Words, wordsIn } from '../../core/words/index.ts';
import { timeFor } from '../../platform/languages.ts';
import { type PlainPart, renderAnswer, splitPlain } from '../markdown/index.ts';
import { showQuestion } from '../question.ts';

type Answer = Extract<Payload, { type: 'answer' }>;

/** One rich message, or its `plain` pieces. hango's own words have only those. */
export interface Outgoing {
  markdown?: string;
  plain: (PlainPart & { buttons?: Button[] })[];
}

const STOP_REMARKS: Record<string, 'cutShort' | 'tooManySteps' | 'declined'> = {
  max_tokens: 'cutShort',
  max_iterations: 'tooManySteps',
  refusal: 'declined',
};

/** A delivery always gives the same parts, so saved progress can count them. */
export function compose(delivery: Delivery, hasPreview: boolean): Outgoing[] {
  const { payload } = delivery;
  if (payload.type === 'text') return [ownWords(payload.text, payload.buttons)];
  const words = wordsIn(delivery.language);
  const parts: Outgoing[] = renderAnswer(payload.output ?? '');
  if (payload.type === 'question') {
    const { text, buttons } = showQuestion(payload.question, words);
    return [...parts, ownWords(text, buttons)];
  }
  if (payload.text) {
    const lines = [payload.text, words.answers.couldNotRun, remarkOn(payload, delivery, words)];
    return [...parts, ownWords(lines.join('\n'))];
  }
  // A steered run is followed by the answer to what steered it, but its preview must not stay.
  if (payload.stop_reason === 'steered' && (parts.length > 0 || !hasPreview)) return parts;
  const instead = payload.kind === 'compaction' ? words.answers.compacted : words.answers.empty;
  const remark = remarkOn(payload, delivery, words) ?? (parts.length === 0 ? instead : undefined);
  return remark ? [...parts, ownWords(remark)] : parts;
}

function ownWords(text: string, buttons: Button[] = []): Outgoing {
  return {
    plain: splitPlain(text).map((piece, index, all) => (index === all.length - 1 ? { ...piece, buttons } : piece)),
  };
}

/** Why the answer is missing or incomplete, if it is. */
function remarkOn({ status, stop_reason, error }: Answer, reader: Delivery, words: Words): string | undefined {
  if (status === 'cancelled') return words.answers.stopped;
  if (status === 'succeeded') {
    const remark = STOP_REMARKS[stop_reason ?? ''];
    return remark && words.answers[remark];
  }
  const explanation = explain(words, error?.code ?? 'internal_error');
  const resetsAt = error?.resets_at;
  return resetsAt ? `${explanation} ${words.answers.resetsAt(timeFor(reader, new Date(resetsAt)))}` : explanation;
}
