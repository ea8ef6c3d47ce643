import { truncate } from '../../common/text.ts';
import type { Button } from '../../deliveries/outbox.ts';
import type { Reply } from './command.ts';

const LONGEST = 300;

/** A numbered list with a button for each item. */
export function numbered(
  heading: string,
  items: { text: string; command: string }[],
  label: (number: number) => string,
  more: Button | undefined,
): Reply {
  const lines = items.map(
    ({ text }, index) => `${index + 1}. ${truncate(text, LONGEST)}${text.length > LONGEST ? '…' : ''}`,
  );
  const buttons = items.map(({ command }, index) => ({ label: label(index + 1), command }));
  return { text: [heading, ...lines].join('\n'), buttons: more ? [...buttons, more] : buttons };
}
