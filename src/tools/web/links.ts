import { unescape as percentDecoded } from 'node:querystring';
import { domainToUnicode } from 'node:url';

const NAME = String.raw`(?<![\p{L}\d.@/-])(?=(?:[\p{L}\d-]{1,63}\.){1,8}\p{L}{2,63}`;
const REST = String.raw`(?=([^\s"<>]{1,4000}))`;
/** These match where an address starts, and capture all up to the next space: text does not show where one ends. */
const WITH_PATH = new RegExp(`(?:(?<=https?://)|${NAME}/))${REST}`, 'giu');
const ANY_NAME = new RegExp(`${NAME})${REST}`, 'gu');
const PUNCTUATION = /[^\p{L}\d]{1,3}$/u;

/** The addresses in `text` that have a scheme or a path, each without its scheme and with whatever clings to its end. */
export function addressesIn(text: string, alsoBareNames: boolean = false): string[] {
  // As Markdown, JSON and XML escape them.
  const plain = text.replaceAll('\\n', ' ').replaceAll('\\u0026', '&').replaceAll('&amp;', '&').replaceAll('\\', '');
  const patterns = alsoBareNames ? [WITH_PATH, ANY_NAME] : [WITH_PATH];
  return patterns.flatMap((pattern) => [...plain.matchAll(pattern)].map(([, address = '']) => address));
}

export function withoutPunctuation(address: string): string {
  return address.replace(PUNCTUATION, '');
}

/** Equal for the spellings of one address, which has no scheme. */
export function keyOf(address: string): string {
  const [, host = '', path = ''] = /^([^/?#]*)\/?([^#]*)/.exec(address) ?? [];
  const name = (host.includes('xn--') ? domainToUnicode(host) || host : host).toLowerCase().replace(/^www\./, '');
  return path ? `${name}/${percentDecoded(path)}` : name;
}
