import { choiceLabels } from '../core/chat/questions.ts';
import type { AskedQuestion, Button } from '../core/outbox/outbox.ts';
import type { Words } from '../core/words/index.ts';
import { splitPlain } from './markdown/index.ts';

/** As plain text, so that the person sees exactly what they approve. */
export function showQuestion(question: AskedQuestion, words: Words): { text: string; buttons: Button[] } {
  return {
    text: question.approval ? `${words.answers.mayI}\n\n${question.text}` : question.text,
    buttons: choiceLabels(question, words).map((label, index) => ({
      label,
      command: `answer ${question.id} ${index}`,
    })),
  };
}

/** Whether a message with `text` is the question, or the last piece of a long one. */
export function showsQuestion(text: string, question: AskedQuestion, words: Words): boolean {
  const pieces = splitPlain(showQuestion(question, words).text);
  return text.trim() === pieces.at(-1)?.text.trim();
}
