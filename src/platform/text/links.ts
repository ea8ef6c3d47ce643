import { unescape as percentDecoded } from 'node:querystring';
import { domainToUnicode } from 'node:url';

const NAME = String.raw`(?<![\p{L}\d.@/-])(?=(?:[\p{L}\d-]{1,63}\.){1,8}(?!js\b)\p{Ll}{2,63}`;
const SCHEME = '(?<=(?:[Hh]ttps?|HTTPS?)://)';
const START = { withPath: new RegExp(`${SCHEME}|${NAME}/)`, 'gu'), any: new RegExp(`${SCHEME}|${NAME})`, 'gu') };
/** Text does not show where an address ends, so more may cling to it. */
const END = /[\s"<>]|\]\(/;
const PUNCTUATION = /(?:['’]s)?[^\p{L}\d]{0,3}$/u;
const LONGEST = 4000;
/** Bounds the work on a text that is nothing but links. */
const MOST_ADDRESSES = 100;

/** Where an address starts in a text, after its scheme. Reading each to its end would make odd texts slow. */
export interface Link {
  text: string;
  at: number;
}

/** Those that have a scheme or a path, and with `any` also bare names. */
export function linksIn(source: string, kind: keyof typeof START = 'withPath'): Link[] {
  // As Markdown, JSON and XML escape them.
  const text = source.replaceAll('\\n', ' ').replaceAll('\\u0026', '&').replaceAll('&amp;', '&').replaceAll('\\', '');
  return Array.from(text.matchAll(START[kind]), ({ index }) => ({ text, at: index }));
}

/** The first addresses in a text that have a scheme or a path, without the scheme. */
export function addressesIn(text: string): string[] {
  return linksIn(text)
    .slice(0, MOST_ADDRESSES)
    .map((link) => withoutPunctuation(addressOf(link)));
}

export function addressOf({ text, at }: Link, longest: number = LONGEST): string {
  return text.slice(at, at + longest).split(END, 1)[0] ?? '';
}

export function withoutPunctuation(address: string): string {
  const kept = Math.max(0, address.length - 8);
  return address.slice(0, kept) + address.slice(kept).replace(PUNCTUATION, '');
}

/** Equal for the spellings of one address, which has no scheme. */
export function keyOf(address: string): string {
  const [, host = '', path = ''] = /^([^/?#]*)\/?([^#]*)/.exec(address) ?? [];
  const name = (host.includes('xn--') ? domainToUnicode(host) || host : host).toLowerCase().replace(/^www\./, '');
  return path ? `${name}/${path.includes('%') ? percentDecoded(path) : path}` : name;
}
