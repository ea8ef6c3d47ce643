import { pdfium } from './pdfium.ts';

// Reads the words of a page, and where they stand.

/** What lies between a word and the one before it in the file. */
interface Space {
  followsSpace: boolean;
  /** Whether the space is a character of the file, and not only a gap that PDFium has noticed. */
  isSpaceWritten: boolean;
}

const NO_SPACE: Space = { followsSpace: false, isSpaceWritten: false };

/** `left` and `right` are in points along the line, whichever way the page is turned. */
export interface Word extends Space {
  text: string;
  left: number;
  right: number;
  /** The word before it in the file. */
  previous: Word | undefined;
}

export interface Line {
  /** In the file's order. */
  words: Word[];
  /** The baseline, measured down the page. */
  y: number;
  fontSize: number;
  /** From 0 for upright text to 3. Text at another angle has a fraction. */
  quarterTurns: number;
  /** Whether it is read from left to right on one baseline. Positions say nothing about the order of any other line. */
  isPlain: boolean;
}

/** Of the font's size. The letters of a word are closer than this, and a space is wider. */
export const NARROWEST_SPACE = 0.2;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
/** PDFium gives this in place of a hyphen and the end of its line. */
const HYPHEN_AT_END = '\x02';
const LAST_CODE_POINT = 0x10ffff;

/** PDFium writes its answers here: up to six numbers. */
const ANSWER = pdfium.wasmExports.malloc(48);

/** The lines in the order in which the file draws them, which is mostly the order of reading. */
export function linesOf(page: number): Line[] {
  const text = pdfium._FPDFText_LoadPage(page);
  if (!text) throw new Error('PDFium cannot load the text of a page');
  try {
    const lines: Line[] = [];
    let line: Line | undefined;
    let space = NO_SPACE;
    for (let index = 0, count = pdfium._FPDFText_CountChars(text); index < count; index++) {
      const code = pdfium._FPDFText_GetUnicode(text, index) >>> 0;
      const character = code <= LAST_CODE_POINT ? String.fromCodePoint(code) : '\uFFFD';
      if (/\s/.test(character)) {
        space = { followsSpace: true, isSpaceWritten: pdfium._FPDFText_IsGenerated(text, index) === 0 };
      } else if (code >= 0x20 || character === HYPHEN_AT_END) {
        if (!line) lines.push((line = startLine(text, index)));
        append(line, character === HYPHEN_AT_END ? '-' : character, placeOf(text, index, line), space);
        space = NO_SPACE;
      }
      if (character === '\n' || character === HYPHEN_AT_END) line = undefined;
    }
    return lines;
  } finally {
    pdfium._FPDFText_ClosePage(text);
  }
}

function startLine(text: number, index: number): Line {
  pdfium._FPDFText_GetMatrix(text, index, ANSWER);
  const [a = 1, b = 0, c = 0, d = 1] = new Float32Array(pdfium.HEAPU8.buffer, ANSWER, 4);
  const fontSize = Math.abs(pdfium._FPDFText_GetFontSize(text, index)) * Math.hypot(c, d);
  // Rounding forgives the slight slant of text that was recognised in a scan.
  const quarterTurns = (Math.round((Math.atan2(b, a) / Math.PI) * 16) / 8 + 4) % 4;
  const { y } = placeOf(text, index, { quarterTurns });
  return { words: [], y, fontSize, quarterTurns, isPlain: Number.isInteger(quarterTurns) };
}

interface Place {
  left: number;
  right: number;
  y: number;
}

/** Where a character stands once its line has been turned upright. */
function placeOf(text: number, index: number, { quarterTurns }: Pick<Line, 'quarterTurns'>): Place {
  pdfium._FPDFText_GetCharOrigin(text, index, ANSWER, ANSWER + 8);
  pdfium._FPDFText_GetCharBox(text, index, ANSWER + 16, ANSWER + 24, ANSWER + 32, ANSWER + 40);
  const [x, y] = [answerAt(0), answerAt(1)];
  if (quarterTurns === 1) return { left: y, right: answerAt(5), y: x };
  if (quarterTurns === 2) return { left: -x, right: -answerAt(2), y };
  if (quarterTurns === 3) return { left: -y, right: -answerAt(4), y: -x };
  return { left: x, right: answerAt(3), y: -y };
}

function answerAt(index: number): number {
  return pdfium.HEAPF64[ANSWER / 8 + index] ?? 0;
}

/** A word also ends at a gap or a step back, where a letter in another font may belong. An accent stays with it. */
function append(line: Line, character: string, { left, right, y }: Place, space: Space): void {
  if (Math.abs(y - line.y) > line.fontSize || RIGHT_TO_LEFT.test(character)) line.isPlain = false;
  const word = line.words.at(-1);
  const isNext = word && left >= word.left && left - word.right < NARROWEST_SPACE * line.fontSize;
  if (word && !space.followsSpace && (isNext || /\p{M}/u.test(character))) {
    word.text += character;
    word.right = Math.max(word.right, right);
  } else line.words.push({ text: character, left, right, previous: word, ...space });
}
