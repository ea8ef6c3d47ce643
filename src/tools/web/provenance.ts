import { isIP } from 'node:net';
import type { ToolContext } from '../../runs/tool.ts';
import { readAttachment } from '../../sessions/attachments.ts';
import type { Block } from '../../sessions/message.ts';
import { serverOf } from '../mcp/names.ts';
import { hostOf, isAllowedHost, isPublicFromHere } from './address.ts';
import { addressOf, keyOf, type Link, linksIn, withoutPunctuation } from './links.ts';

// An address that a model writes can carry what the model knows to whoever owns it, and a page or an agent's author
// can tell the model to do so. One that came from the person, or from outside, carries nothing.

/** Other tools can repeat what a model gave them. */
const GIVING_TOOLS = ['web_fetch', 'web_search', 'read_result', 'ask_user', 'memory_search'];
/** A name that someone had to register, and nothing more, has no room for a secret. */
const FRONT_PAGE = /^[^./]+\.(?:(?:co|com|org|net|gov|edu|ac)\.)?\p{L}+$/u;
/** These bound the work on a text that is nothing but links. What lies beyond them counts as made up. */
const MOST_LINKS_A_TEXT = 100;
const MOST_LINKS_A_HOST = 2000;

type Context = Pick<ToolContext, 'history' | 'run' | 'config' | 'db'>;

/** Whether opening `url` would send words of the model's own to the internet. */
export async function isMadeUp(url: string, context: Context): Promise<boolean> {
  const { host, pathname, search } = new URL(url);
  return (await firstMadeUp([host + pathname + search], context)) !== undefined;
}

/** For a text that a later turn will take for the person's, such as a memory or a task. */
export async function madeUpAddressIn(text: string, context: Context): Promise<string | undefined> {
  const addresses = linksIn(text)
    .slice(0, MOST_LINKS_A_TEXT + 1)
    .map((link) => addressOf(link));
  return addresses[MOST_LINKS_A_TEXT] ?? firstMadeUp(addresses, context);
}

export async function holdsMadeUpAddress(text: string, context: Context): Promise<boolean> {
  return (await madeUpAddressIn(text, context)) !== undefined;
}

async function firstMadeUp(addresses: string[], context: Context): Promise<string | undefined> {
  let given: Link[] | undefined;
  for (const each of addresses) {
    const address = withoutPunctuation(each);
    const key = keyOf(address);
    if (FRONT_PAGE.test(key) || !leadsOutside(address, context)) continue;
    given ??= await givenLinks(context);
    if (!isAmong(given, key, context)) return address;
  }
  return undefined;
}

/** A link that leads nowhere passes every check, so its start must not count as given. */
function isAmong(given: Link[], key: string, context: Context): boolean {
  const [host = ''] = key.split('/', 1);
  const onHost = given.filter((link) => {
    const start = addressOf(link, host.length + 'www.'.length).toLowerCase();
    return start.includes(host) || start.includes('xn--');
  });
  return onHost.slice(-MOST_LINKS_A_HOST).some((link) => {
    const address = addressOf(link);
    return keyOf(address).startsWith(key) && leadsOutside(withoutPunctuation(address), context);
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

async function givenLinks({ history, run, db }: Context): Promise<Link[]> {
  const isTyped = run.origin === 'api' || run.origin === 'telegram';
  const given: Link[][] = [];
  for (const { role, runId, summary, content } of history) {
    if (role === 'assistant' || summary) continue;
    for (const part of content) {
      if (part.type === 'attachment' && part.media_type.startsWith('text/'))
        given.push(linksIn(String(await readAttachment(db, run.actor, part.id))));
      else if ('text' in part && !mayEcho(part))
        given.push(linksIn(part.text, part.type === 'text' && isTyped && runId === run.id ? 'any' : 'withPath'));
    }
  }
  return given.flat();
}

function mayEcho(part: Block): boolean {
  if (part.type === 'note') return part.by_model === true;
  return part.type === 'tool_result' && (part.is_error || !(GIVING_TOOLS.includes(part.name) || serverOf(part.name)));
}
