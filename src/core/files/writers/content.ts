import { HangoError } from '../../../platform/errors.ts';

// What the writers share about the content that a model gives them.

const FENCED = /^\s*(`{3,}|~{3,})(\w*)[ \t]*\r?\n([\s\S]*?)\n\1\s*$/;
/** XML forbids or discourages these, and write-excel-file would drop them, and U+FFFD too, without a trace. */
const UNFIT_FOR_XML = /(?![\t\n\r])[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}\uFFFD]/gu;
/** Unicode has a visible symbol for each control character of ASCII, starting here. */
const CONTROL_PICTURES = 0x2400;

/** The message is for the model, and names the cause and the remedy. */
export function unwritable(message: string): HangoError {
  return new HangoError('invalid_content', message);
}

/** Removes a Markdown code fence around the whole text. With `language`, only a fence that names such a language. */
export function withoutFence(text: string, language?: RegExp): string {
  const [, , label = '', inside] = FENCED.exec(text) ?? [];
  return inside !== undefined && (language?.test(label) ?? true) ? inside.replace(/\r$/, '') : text;
}

/** Puts a line break or a visible mark in place of each character that XML cannot hold. */
export function fitForXml(text: string): string {
  return text.replace(/\r\n?|[\v\f\u0085]/g, '\n').replace(UNFIT_FOR_XML, (character) => {
    return character < ' ' ? String.fromCharCode(CONTROL_PICTURES + character.charCodeAt(0)) : '□';
  });
}
