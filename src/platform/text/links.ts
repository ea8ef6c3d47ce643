import { unescape as percentDecoded } from 'node:querystring';
import { domainToUnicode } from 'node:url';

const NAME = String.raw`(?<![\p{L}\d.@/-])(?=(?:[\p{L}\d-]{1,63}\.){1,8}(?!js\b)\p{Ll}{2,63}`;
const SCHEME = '(?<=(?:[Hh]ttps?|HTTPS?)://)';
const START = { withPath: new RegExp(`${SCHEME}|${NAME}/)`, 'gu'), any: new RegExp(`${SCHEME}|${NAME})`, 'gu') };
/** What surely ends an address. Punctuation before it may or may not be part of the address. */
const END = /[\s"<>]|\]\(/;
const PUNCTUATION = /(?:['’]s)?[^\p{L}\d]{0,3}$/u;
const MAX_LENGTH = 4000;
/** Bounds the work on a text that is nothing but links. */
const MAX_ADDRESSES = 100;

/** Where an address starts in a text, after its scheme. Its end is found on demand, or a crafted text would be slow. */
export interface Link {
  text: string;
  at: number;
}

/** Finds the links that have a scheme or a path. With `any`, a bare host name counts too. */
export function linksIn(source: string, kind: keyof typeof START = 'withPath'): Link[] {
  // Undoes the escapes that Markdown, JSON and XML put in and around addresses.
  const text = source.replaceAll('\\n', ' ').replaceAll('\\u0026', '&').replaceAll('&amp;', '&').replaceAll('\\', '');
  return Array.from(text.matchAll(START[kind]), ({ index }) => ({ text, at: index }));
}

/** The first addresses in a text that have a scheme or a path, without the scheme. */
export function addressesIn(text: string): string[] {
  return linksIn(text)
    .slice(0, MAX_ADDRESSES)
    .map((link) => withoutPunctuation(addressOf(link)));
}

export function addressOf({ text, at }: Link, longest: number = MAX_LENGTH): string {
  return text.slice(at, at + longest).split(END, 1)[0] ?? '';
}

export function withoutPunctuation(address: string): string {
  return address.replace(PUNCTUATION, '');
}

/** Normalises an address without a scheme, so that its different spellings compare equal. */
export function keyOf(address: string): string {
  const [, host = '', path = ''] = /^([^/?#]*)\/?([^#]*)/.exec(address) ?? [];
  const name = (host.includes('xn--') ? domainToUnicode(host) || host : host).toLowerCase().replace(/^www\./, '');
  return path ? `${name}/${path.includes('%') ? percentDecoded(path) : path}` : name;
}
