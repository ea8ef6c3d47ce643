import type { Marks, Message } from './message.ts';

// A model does what its prompt tells it. Whoever gets words into the prompt can therefore steer what the model
// writes, also later, through a memory, a reminder or a summary. Blocks record this in their `provenance`.

type Source = NonNullable<Marks['provenance']>[number];

export const OTHER_PERSON: Marks = { provenance: ['other_person'] };
export const OUTSIDE: Marks = { provenance: ['outside'] };
export const INFLUENCED: Marks = { provenance: ['influenced'] };

export function comesFrom({ provenance }: Marks, source: Source): boolean {
  return provenance?.includes(source) ?? false;
}

/** The provenance of one text that is put together from several. */
export function combined(parts: readonly Marks[]): Marks {
  const provenance = [...new Set(parts.flatMap((part) => part.provenance ?? []))];
  return provenance.length > 0 ? { provenance } : {};
}

/** Whether anyone but hango and the person `userId` had a say in the message. */
export function holdsOthersWords({ authorId, content }: Message, userId: string): boolean {
  return (authorId ?? userId) !== userId || content.some(({ provenance }) => provenance);
}

/** The marks alone, to copy onto a block that repeats the text. */
export function marksOf({ provenance, addresses, shows }: Marks): Marks {
  return { ...(provenance && { provenance }), ...(addresses && { addresses }), ...(shows && { shows }) };
}
