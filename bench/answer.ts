export const QUESTION = 'Count to two hundred.';
/** What the scripted model answers to everything, all at once. */
export const DELTAS = Array.from({ length: 200 }, (_, index) => `${index + 1} `);
export const ANSWER = DELTAS.join('');

/** A fast wrong answer is no result. */
export function checkAnswer(source: string, text: string): void {
  if (text !== ANSWER) throw new Error(`${source} did not give the whole answer, but ${JSON.stringify(text)}`);
}
