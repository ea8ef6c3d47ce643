import { cutPoint } from '../../platform/text/text.ts';

/** A run of text in one style. */
export interface TextSpan {
  text: string;
  bold?: true;
  italic?: true;
  strikethrough?: true;
  code?: true;
  url?: string;
  /** The text is LaTeX. */
  formula?: true;
  /** Only in ordinary messages, which have no blocks: a quotation, and a code block's language ('' for none). */
  blockquote?: true;
  pre?: string;
  /** If it does not fit, it moves to the next message instead of being cut. */
  whole?: true;
}

export function textOf(spans: TextSpan[]): string {
  return spans.map((span) => span.text).join('');
}

function slice(spans: TextSpan[], from: number, to = Infinity): TextSpan[] {
  let offset = 0;
  return spans.flatMap((span) => {
    const text = span.text.slice(Math.max(0, from - offset), Math.max(0, to - offset));
    offset += span.text.length;
    return text ? [{ ...span, text }] : [];
  });
}

export function trim(spans: TextSpan[]): TextSpan[] {
  const text = textOf(spans);
  const [from, to] = [text.length - text.trimStart().length, text.trimEnd().length];
  return from === 0 && to === text.length ? spans : slice(spans, from, to);
}

export interface Capacity {
  size: number;
  /** At least the length of the span's text. */
  sizeOf(span: TextSpan): number;
  entities: number;
  entitiesOf(span: TextSpan, previous: TextSpan | undefined): number;
}

/** Cuts `spans` into pieces that each fit. Together the pieces hold exactly the same text. */
export function cutSpans(spans: TextSpan[], capacity: Capacity): TextSpan[][] {
  const pieces: TextSpan[][] = [];
  const waiting = spans.toReversed();
  while (waiting.length > 0) pieces.push(takePiece(waiting, capacity));
  return pieces;
}

/** Takes the next piece from the end of `waiting`. */
function takePiece(waiting: TextSpan[], capacity: Capacity): TextSpan[] {
  const taken: TextSpan[] = [];
  let { size, entities } = capacity;
  const fits = (span: TextSpan, length: number): boolean =>
    length <= size && capacity.sizeOf({ ...span, text: span.text.slice(0, length) }) <= size;

  for (let span = waiting.pop(); span; span = waiting.pop()) {
    entities -= capacity.entitiesOf(span, taken.at(-1));
    const needed = span.text.length > size ? Infinity : capacity.sizeOf(span);
    if (entities >= 0 && needed <= size) {
      size -= needed;
      taken.push(span);
      continue;
    }
    if (span.whole && taken.length > 0) {
      waiting.push(span);
      return taken;
    }
    let length = entities < 0 ? 0 : Math.min(span.text.length, size);
    while (length > 0 && !fits(span, length)) length = Math.floor(length * 0.9);
    const before = textOf(taken);
    const cut = cutPoint(before + span.text.slice(0, length + 2), before.length + length);
    taken.push(span);
    waiting.push(...slice(taken, cut).reverse());
    return slice(taken, 0, cut);
  }
  return taken;
}
