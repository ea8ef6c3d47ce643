// The types and limits of files. Worker processes import this too, so it imports nothing.

export interface Upload {
  name: string;
  bytes: Buffer;
}

export const MB = 1_000_000;
/** For the files of one message, or of one tool result. 20 MB is also the most that a Telegram bot can download. */
export const UPLOAD_LIMITS = { count: 20, totalBytes: 20 * MB };

/** In characters. The CLI hides a result of 60,000 from the model, and every later turn pays for what is shown. */
export const PAGE_SIZE = 12_000;
export const PDF = 'application/pdf';

/** Upright, without metadata, and small enough for every model API. */
export interface Picture {
  mediaType: 'image/jpeg' | 'image/png';
  bytes: Buffer;
}

/** A page of a PDF, a tile of a picture, or up to `PAGE_SIZE` characters of any other file's text. */
export interface Page {
  text: string;
  picture?: Picture | undefined;
  /** A page of a PDF that can be read only from its picture, which may not have been drawn yet. */
  isScan?: boolean | undefined;
}

/** What hango makes of a file's bytes. */
export interface Reading {
  mediaType: string;
  /** None for a type that hango keeps but cannot read. */
  pages: Page[];
  /** How many pages a prompt shows unasked: all of a short file, and the start of a long one. */
  opening: number;
  /** Whether it is a PDF that is short enough to be given to a model as it is, in place of its pages. */
  isShortPdf: boolean;
  /** What the model must know about the file, in hango's own words. It never quotes the file. */
  remark: string | null;
  /** The SHA-256 of its bytes, in hex. */
  digest: string;
  /** What a search finds its text by. */
  words: string;
  /** Whether its text was decoded on a guess. The remark says so too. */
  isEncodingUnsure: boolean;
}

/** A date is its text. An empty cell is null, which adds nothing to a sum, where `''` would make text of it. */
export type Cell = string | number | null;

export interface Sheet {
  name: string;
  rows: Cell[][];
}

/** A file as code gets it. Only a workbook or a CSV file has `sheets`. */
export interface Content {
  text: string;
  sheets?: Sheet[] | undefined;
  remark: string | null;
}
