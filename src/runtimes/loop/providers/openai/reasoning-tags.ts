import type { ProviderCall } from '../../provider.ts';

type Tag = { open: string; close: string };

const TAGS: Tag[] = [
  ...['think', 'thinking', 'thought', 'reasoning', 'seed:think', 'mm:think'].map((name) => ({
    open: `<${name}>`,
    close: `</${name}>`,
  })),
  { open: '[THINK]', close: '[/THINK]' },
  { open: '◁think▷', close: '◁/think▷' },
  { open: '<|begin_of_thought|>', close: '<|end_of_thought|>' },
  { open: '<|channel>thought', close: '<channel|>' },
  { open: '<|channel|>analysis<|message|>', close: '<|channel|>final<|message|>' },
];
const MARKERS = TAGS.flatMap(({ open, close }) => [open, close]);
/** Enough to find a tag that is split between deltas, and to see the two characters before it. */
const TAIL = Math.max(...MARKERS.map(({ length }) => length)) + 2;

/**
 * Separates an answer from the reasoning that some servers leave at the start of its text. The result does not depend
 * on how the text is cut into deltas. Tags further on are part of the answer, with one exception: when the prompt
 * template holds the opening tag, the reasoning ends at a closing tag alone. What was shown by then is taken back.
 */
export class ReasoningSplitter {
  /** All that came before the answer, tags included. */
  reasoning = '';
  answer = '';
  /** Whether reasoning ended with a closing tag alone. */
  lackedOpeningTag = false;
  /** `undecided` is text that a closing tag may yet show to be reasoning. */
  #state: 'start' | 'inside' | 'undecided' | 'answer' = 'start';
  #mayLackOpeningTag = true;
  #tag: Tag | undefined;
  /** Text that may still turn out to be either reasoning or answer. */
  #held = '';
  /** In the state `start`, text that may be the beginning of a tag. Otherwise the end of the text searched so far. */
  #tail = '';

  /** With `expectsNoOpeningTag`, undecided text is held back and not shown. */
  constructor(
    private readonly sink: Pick<ProviderCall, 'onText' | 'onTextReset'>,
    private readonly expectsNoOpeningTag: boolean,
  ) {}

  /** Once the server has sent reasoning in a separate field, a closing tag alone is part of the answer. */
  reasoningHasOwnField(): void {
    this.#mayLackOpeningTag = false;
  }

  add(delta: string): void {
    let rest = delta;
    while (rest) {
      if (this.#state === 'start') rest = this.#atStart(rest);
      else if (this.#state === 'inside') rest = this.#inside(rest);
      else if (this.#state === 'undecided') rest = this.#undecided(rest);
      else return this.#show(rest);
    }
  }

  /** Decides whether held text is answer or reasoning. `isComplete` is false for a response that was cut short. */
  end(isComplete: boolean): void {
    const held = this.#held;
    if (this.#state === 'start') this.#show(held + this.#tail);
    else if (this.#state !== 'answer' && !this.answer) {
      // A finished text such as "<think> is a tag" is an answer about the tag.
      const isAnswer = this.#state === 'undecided' || /^ \p{Ll}/u.test(held.trimStart().slice(this.#tag?.open.length));
      if (isComplete && isAnswer) this.#show(held);
      else this.reasoning += held;
    }
  }

  // Each of the next three takes a delta, and returns the part of it that belongs to the next state.

  #atStart(delta: string): string {
    const text = (this.#tail + delta).trimStart();
    const blank = this.#tail ? '' : delta.slice(0, delta.length - text.length);
    if (this.reasoning) this.reasoning += blank;
    else this.#held += blank;
    const marker = MARKERS.find((known) => text.startsWith(known));
    this.#tail = !marker && MARKERS.some((known) => known.startsWith(text)) ? text : '';
    if (marker) {
      this.#held += marker;
      this.#tag = TAGS.find(({ open }) => open === marker);
      if (this.#tag) this.#state = 'inside';
      else this.#endReasoning();
      return text.slice(marker.length);
    }
    if (this.#tail || !text) return '';
    const rest = this.#held + text;
    this.#held = '';
    this.#state = this.#mayLackOpeningTag ? 'undecided' : 'answer';
    return rest;
  }

  #inside(delta: string): string {
    const isQuoted = (before: string): boolean => /[\s(]`$/.test(before);
    const found = this.#findClose(this.#tag ? [this.#tag] : [], delta, isQuoted);
    this.#held += delta.slice(0, found?.end);
    if (!found) return '';
    this.#endReasoning();
    return delta.slice(found.end);
  }

  #undecided(delta: string): string {
    const found = this.#findClose(TAGS, delta);
    const text = delta.slice(0, found?.end);
    this.#held += text;
    if (found && endsReasoning(this.#held, found.tag)) {
      if (this.answer) this.sink.onTextReset();
      this.answer = '';
      this.lackedOpeningTag = true;
      this.#endReasoning();
      return delta.slice(found.end);
    }
    if (!this.expectsNoOpeningTag) this.#show(text);
    if (!found) return '';
    // The text talks about tags, so later ones are not examined.
    if (this.expectsNoOpeningTag) this.#show(this.#held);
    this.#state = 'answer';
    return delta.slice(found.end);
  }

  /** The first closing tag that ends within `delta`, and where. */
  #findClose(tags: Tag[], delta: string, skips?: (before: string) => boolean): { tag: Tag; end: number } | undefined {
    const searched = this.#tail.length;
    const text = this.#tail + delta;
    this.#tail = text.slice(-TAIL);
    let first: { tag: Tag; end: number } | undefined;
    for (const tag of tags) {
      let at = text.indexOf(tag.close, searched - tag.close.length + 1);
      while (at >= 0 && skips?.(text.slice(Math.max(0, at - 2), at))) at = text.indexOf(tag.close, at + 1);
      const end = at + tag.close.length - searched;
      if (at >= 0 && (!first || end < first.end)) first = { tag, end };
    }
    return first;
  }

  #endReasoning(): void {
    this.reasoning += this.#held;
    this.#held = this.#tail = '';
    this.#mayLackOpeningTag = false;
    this.#state = 'start';
  }

  #show(text: string): void {
    this.answer += text;
    if (text) this.sink.onText(text);
  }
}

/** Whether the closing tag at the end of `text` ends reasoning, as against being mentioned in a sentence or in code. */
function endsReasoning(text: string, { open, close }: Tag): boolean {
  const before = text.slice(0, -close.length);
  const line = before.slice(before.lastIndexOf('\n') + 1);
  const isOdd = (matches: string[] | null): boolean => (matches?.length ?? 0) % 2 === 1;
  const isInCode = isOdd(before.match(/^[ \t]*(```|~~~)/gm)) || isOdd(line.match(/`+/g));
  const isInSentence = /([^.!?。] |(^|\s)["'“‘(*_]+)$/.test(line.slice(-TAIL));
  // Without its last character, the opening tag also matches one that has attributes.
  return !isInCode && !isInSentence && !before.includes(open.slice(0, -1));
}
