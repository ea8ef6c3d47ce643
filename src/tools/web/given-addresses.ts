import { hasOthersInstructions } from '../../agents/agent.ts';
import { wordsIn } from '../../deliveries/catalog/index.ts';
import type { Disclosure, ToolContext } from '../../runs/tool.ts';
import { readAttachment } from '../../sessions/attachments.ts';
import type { Block } from '../../sessions/message.ts';
import { comesFrom } from '../../sessions/provenance.ts';
import { addressOf, keyOf, type Link, linksIn, withoutPunctuation } from './links.ts';

// Opening an address sends its text to whoever owns it. If a model wrote the address, that text can be anything that
// the model knows. An address that the model was given, and only repeats, holds none of the person's words.

/** A name that someone had to register, and nothing more, has no room for a secret. */
const FRONT_PAGE = /^[^./]+\.(?:(?:co|com|org|net|gov|edu|ac)\.)?\p{L}+$/u;
/** These bound the work on a text that is nothing but links. What lies beyond them does not count as given. */
const MOST_LINKS_A_TEXT = 100;
const MOST_LINKS_A_HOST = 2000;

type Context = Pick<ToolContext, 'history' | 'run' | 'db'>;

/** What opening `url` would disclose. */
export async function disclosedByOpening(url: string, context: Context): Promise<Disclosure | undefined> {
  const { host, pathname, search, username, password } = URL.parse(url) ?? {};
  const isGiven = host && !username && !password && (await given([host + pathname + search], context)).length > 0;
  return isGiven ? undefined : { words: [url], summary: wordsIn(context.run.actor.language).approvals.open(url) };
}

/** The addresses in `text` that the model was given. */
export async function givenAddressesIn(text: string, context: Context): Promise<string[]> {
  const links = linksIn(text).slice(0, MOST_LINKS_A_TEXT);
  return given(
    links.map((link) => withoutPunctuation(addressOf(link))),
    context,
  );
}

async function given(addresses: string[], context: Context): Promise<string[]> {
  if (addresses.length === 0) return [];
  const { agent, actor } = context.run;
  // Whoever instructs the agent could list a link for each letter on a page, and have the model spell with them.
  const followsLinks = !hasOthersInstructions(agent, actor.userId);
  const links: Link[][] = [];
  for (const { role, content } of context.history)
    if (role !== 'assistant') for (const part of content) links.push(await linksGivenBy(part, followsLinks, context));
  const all = links.flat();
  return addresses.filter((address) => {
    const key = keyOf(withoutPunctuation(address));
    return (followsLinks && FRONT_PAGE.test(key)) || isAmong(all, key);
  });
}

async function linksGivenBy(part: Block, followsLinks: boolean, { db, run }: Context): Promise<Link[]> {
  if (part.addresses) return part.addresses.map((text) => ({ text, at: 0 }));
  if (!part.provenance) return part.type === 'text' ? linksIn(part.text, 'any') : [];
  // An error can repeat the model's own arguments.
  if (!followsLinks || comesFrom(part, 'influenced') || (part.type === 'tool_result' && part.is_error)) return [];
  if (part.type === 'attachment' && part.media_type.startsWith('text/'))
    return linksIn(String(await readAttachment(db, run.actor, part.id)));
  return 'text' in part ? linksIn(part.text) : [];
}

/** Text does not show where an address ends, so the start of one counts too. */
function isAmong(links: Link[], key: string): boolean {
  const [host = ''] = key.split('/', 1);
  const onHost = links.filter((link) => {
    const start = addressOf(link, host.length + 'www.'.length).toLowerCase();
    return start.includes(host) || start.includes('xn--');
  });
  return onHost.slice(-MOST_LINKS_A_HOST).some((link) => keyOf(addressOf(link)).startsWith(key));
}
