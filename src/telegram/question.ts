import type { Words } from '../deliveries/catalog/index.ts';
import type { AskedQuestion, Button } from '../deliveries/outbox.ts';

export function choiceLabels({ approval, choices }: AskedQuestion, words: Words): string[] {
  return approval ? [words.answers.allow, words.answers.deny] : choices;
}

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
