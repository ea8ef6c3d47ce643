export const QUESTION = 'Count to two hundred.';
/** What the scripted model answers to everything, all at once. */
export const DELTAS = Array.from({ length: 200 }, (_, index) => `${index + 1} `);
export const ANSWER = DELTAS.join('');

/** How many times over the model gives its answer to `input`. */
export function repeatsIn(input: string): number {
  return Number(/^repeat (\d+)$/.exec(input)?.[1] ?? 1);
}

/** A fast wrong answer is no result. */
export function checkAnswer(source: string, text: string, input = QUESTION): void {
  if (text !== ANSWER.repeat(repeatsIn(input)))
    throw new Error(`${source} did not give the whole answer, but ${JSON.stringify(text.slice(0, 1000))}`);
}
