import { clean, truncate } from '../../../platform/text/text.ts';

const LONGEST_NAME = 255;

/** A name that is safe in a header and as the name of a download, with no marks that could disguise its ending. */
export function fileName(name: string): string {
  const plain = clean(name)
    .normalize()
    .replace(/[\p{Cc}\p{Bidi_Control}/\\"]/gu, '_')
    .trim();
  const [ending = ''] = /\.\w{1,10}$/.exec(plain) ?? [];
  return truncate(plain.slice(0, plain.length - ending.length), LONGEST_NAME - ending.length) + ending || 'file';
}
