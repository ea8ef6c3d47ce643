import { isIP } from 'node:net';
import type { ToolContext } from '../../runs/tool.ts';
import { readAttachment } from '../../sessions/attachments.ts';
import type { Block } from '../../sessions/message.ts';
import { serverOf } from '../mcp/names.ts';
import { hostOf, isAllowedHost, isPublicFromHere } from './address.ts';
import { addressesIn, keyOf, withoutPunctuation } from './links.ts';

// An address that a model writes can carry what the model knows to whoever owns it, and a page or an agent's author
// can tell the model to do so. One that came from the person, or from outside, carries nothing.

/** Other tools can repeat what a model gave them. */
const GIVING_TOOLS = ['web_fetch', 'web_search', 'read_result', 'ask_user', 'memory_search'];
/** A name that someone had to register, and nothing more, has no room for a secret. */
const FRONT_PAGE = /^[^./]+\.(?:(?:co|com|org|net|gov|edu|ac)\.)?\p{L}+$/u;

type Context = Pick<ToolContext, 'history' | 'run' | 'config' | 'db'>;

/** Whether opening `url` would send words of the model's own to the internet. */
export async function isMadeUp(url: string, context: Context): Promise<boolean> {
  const { host, pathname, search } = new URL(url);
  return (await firstMadeUp([host + pathname + search], context)) !== undefined;
}

/** For a text that a later turn will take for the person's, such as a memory or a task. */
export function madeUpAddressIn(text: string, context: Context): Promise<string | undefined> {
  return firstMadeUp(addressesIn(text), context);
}

export async function holdsMadeUpAddress(text: string, context: Context): Promise<boolean> {
  return (await madeUpAddressIn(text, context)) !== undefined;
}

async function firstMadeUp(addresses: string[], context: Context): Promise<string | undefined> {
  const doubtful = addresses
    .map(withoutPunctuation)
    .filter((address) => !FRONT_PAGE.test(keyOf(address)) && leadsOutside(address, context));
  if (doubtful.length === 0) return undefined;
  const given = (await givenAddresses(context)).map(keyOf);
  return doubtful.find((address) => {
    const key = keyOf(address);
    return !given.some((each) => each.startsWith(key));
  });
}

/** The rest is the operator's own, or is refused without a request to anyone. */
function leadsOutside(address: string, { config }: Context): boolean {
  const urls = ['http', 'https'].flatMap((scheme) => URL.parse(`${scheme}://${address}`) ?? []);
  if (urls.some((url) => isAllowedHost(url, config.web.allowedHosts))) return false;
  // The start of what is no address may still be one.
  if (!urls[0]) return address.includes('.');
  const host = hostOf(urls[0]);
  return isIP(host) ? isPublicFromHere(host) : host.includes('.') && !host.endsWith('.localhost');
}

async function givenAddresses({ history, run, db }: Context): Promise<string[]> {
  const isTyped = run.origin === 'api' || run.origin === 'telegram';
  const given: string[][] = [];
  for (const { role, runId, summary, content } of history) {
    if (role === 'assistant' || summary) continue;
    for (const part of content) {
      if (part.type === 'attachment' && part.media_type.startsWith('text/'))
        given.push(addressesIn(String(await readAttachment(db, run.actor, part.id))));
      else if ('text' in part && !mayEcho(part))
        given.push(addressesIn(part.text, part.type === 'text' && isTyped && runId === run.id));
    }
  }
  return given.flat();
}

function mayEcho(part: Block): boolean {
  return part.type === 'tool_result' && (part.is_error || !(GIVING_TOOLS.includes(part.name) || serverOf(part.name)));
}
