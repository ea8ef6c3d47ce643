import { isIP } from 'node:net';
import type { ToolContext } from '../../runs/tool.ts';
import { type Block, type Message, textOf } from '../../sessions/message.ts';
import { serverOf } from '../mcp/names.ts';
import { hostOf, isAllowedHost, isPublicFromHere } from './address.ts';

// An address that a model writes can carry what the model knows to whoever owns it, and a page or an agent's author
// can tell the model to do so. One that came from the person, or from outside, carries nothing.

const PIECE = String.raw`[^\s"<>()[\]]`;
const AFTER_SLASHES = new RegExp(String.raw`(?<=//)(?:${PIECE}|\(${PIECE}*\))+`, 'g');
const PUNCTUATION = /[.,;:!?*'`/]{1,3}$/;
/** Other tools can repeat what a model gave them. */
const GIVING_TOOLS = ['web_fetch', 'web_search', 'read_result', 'ask_user', 'memory_search'];

type Context = Pick<ToolContext, 'history' | 'run' | 'config'>;

/** Whether opening `url` would send words of the model's own to the internet. */
export function isMadeUp(url: string, context: Context): boolean {
  return anyMadeUp([new URL(url).href.replace(/^\w+:\/\//, '')], context);
}

/** For a text that a later turn will take for the person's, such as a memory or a task. */
export function holdsMadeUpAddress(text: string, context: Context): boolean {
  return anyMadeUp(addressesIn(text), context);
}

function anyMadeUp(addresses: string[], context: Context): boolean {
  const outward = addresses.filter((address) => leadsOutside(address, context));
  if (outward.length === 0) return false;
  const given = new Set(givenAddresses(context).map(keyOf));
  return outward.some((address) => !given.has(keyOf(address)));
}

/** The rest is the operator's own, or is refused without a request to anyone. */
function leadsOutside(address: string, { config }: Context): boolean {
  const urls = ['http', 'https'].flatMap((scheme) => URL.parse(`${scheme}://${address}`) ?? []);
  const [url] = urls;
  if (!url || urls.some((each) => isAllowedHost(each, config.web.allowedHosts))) return false;
  const host = hostOf(url);
  return isIP(host) ? isPublicFromHere(host) : host.includes('.') && !host.endsWith('.localhost');
}

function givenAddresses({ history, run }: Context): string[] {
  const isTyped = ({ role, runId }: Message): boolean =>
    role === 'user' && runId === run.id && (run.origin === 'api' || run.origin === 'telegram');
  return history.flatMap((message) => [
    ...(message.role === 'assistant' || message.summary ? [] : message.content.flatMap(addressesGivenBy)),
    // People leave out the scheme.
    ...(isTyped(message) ? addressesIn(textOf(message.content).replace(/^|[\s("]/g, ' //')) : []),
  ]);
}

function addressesGivenBy(part: Block): string[] {
  const isEcho =
    part.type === 'tool_result' && (part.is_error || !(GIVING_TOOLS.includes(part.name) || serverOf(part.name)));
  return 'text' in part && !isEcho ? addressesIn(part.text) : [];
}

/** Without their schemes. Markdown and JSON escape some of their characters. */
function addressesIn(text: string): string[] {
  return text.replaceAll('\\n', ' ').replaceAll('\\', '').match(AFTER_SLASHES) ?? [];
}

/** Equal for the spellings of one address. */
function keyOf(address: string): string {
  const url = URL.parse(`http://${address.replace(PUNCTUATION, '')}`);
  return url ? url.host.replace(/^www\./, '') + url.pathname.replace(/\/$/, '') + url.search : address;
}
