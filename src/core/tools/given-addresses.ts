import type { Db } from '../../platform/db/database.ts';
import { addressesIn, addressOf, keyOf, type Link, linksIn, withoutPunctuation } from '../../platform/text/links.ts';
import { hasOthersInstructions } from '../agents/agent.ts';
import { openingText } from '../files/view.ts';
import type { Claim } from '../runs/queue/claim.ts';
import { type Block, filesOf, type Message } from '../sessions/message.ts';
import { comesFrom } from '../sessions/provenance.ts';
import { wordsIn } from '../words/index.ts';
import type { Disclosure } from './tool.ts';

// Opening an address sends its text to whoever owns it. If a model wrote the address, that text can be anything that
// the model knows. An address that the model was given, and only repeats, holds none of the person's words.

/** A bare domain cannot carry a secret, since its owner had to register it beforehand. */
const FRONT_PAGE = /^[^./]+\.(?:(?:co|com|org|net|gov|edu|ac)\.)?\p{L}+$/u;
/** Bounds the work on a text that is nothing but links. Older ones do not count as given. */
const MOST_LINKS_A_HOST = 2000;

interface Context {
  db: Db;
  run: Claim;
  history: readonly Message[];
}

/**
 * `trusted`: the person, their memory or a search gave it. `outside`: it is in outside text. `model`: a model that
 * someone else could have steered put it in a call.
 */
type SourcedLink = Link & { source: 'trusted' | 'outside' | 'model' };

/** What opening `url` would disclose. */
export async function disclosedByOpening(url: string, context: Context): Promise<Disclosure | undefined> {
  const { host, pathname, search, username, password } = URL.parse(url) ?? {};
  const isGiven = host && !username && !password && (await given([host + pathname + search], context)).length > 0;
  return isGiven ? undefined : { words: [url], summary: wordsIn(context.run.actor.language).answers.openAddress(url) };
}

/** The addresses in `text` that the model was given. */
export function givenAddressesIn(text: string, context: Context): Promise<string[]> {
  return given(addressesIn(text), context);
}

async function given(addresses: string[], context: Context): Promise<string[]> {
  if (addresses.length === 0) return [];
  const { agent, actor } = context.run;
  // Whoever instructs the agent could list a link for each letter on a page, and have the model spell with them.
  const followsLinks = !hasOthersInstructions(agent, actor.userId);
  const links: SourcedLink[][] = [];
  for (const { role, content } of context.history) {
    for (const part of content) {
      if (role === 'assistant') links.push(from('model', linksWrittenIn(part)));
      else links.push(from('trusted', trustedLinksIn(part)));
      if (role !== 'assistant' && followsLinks) links.push(from('outside', await outsideLinksIn(part, context)));
    }
  }
  const all = links.flat();
  return addresses.filter((address) => {
    const key = keyOf(withoutPunctuation(address));
    if (followsLinks && FRONT_PAGE.test(key)) return true;
    const sources = matching(all, key).map(({ source }) => source);
    // A result can repeat what the model wrote in a call, so outside text counts only if it had the address first.
    return sources.includes('trusted') || sources[0] === 'outside';
  });
}

function linksWrittenIn(part: Block): Link[] {
  return part.type === 'tool_call' && part.provenance ? linksIn(JSON.stringify(part.input ?? '')) : [];
}

function trustedLinksIn(part: Block): Link[] {
  if (part.type === 'text' && !part.provenance) return linksIn(part.text, 'any');
  return part.addresses?.map((text) => ({ text, at: 0 })) ?? [];
}

async function outsideLinksIn(part: Block, { db, run }: Context): Promise<Link[]> {
  // If outside text has `addresses`, only those count, and `trustedLinksIn` has them. Another person's words are always searched.
  const isOutside = comesFrom(part, 'other_person') || (comesFrom(part, 'outside') && !part.addresses);
  // An error can repeat the model's own arguments.
  if (!isOutside || comesFrom(part, 'influenced') || (part.type === 'tool_result' && part.is_error)) return [];
  const texts = 'text' in part ? [part.text] : [];
  for (const { id, page } of filesOf([part])) if (!page) texts.push(await openingText(db, run.actor, id));
  return texts.flatMap((text) => linksIn(text));
}

function from(source: SourcedLink['source'], links: Link[]): SourcedLink[] {
  return links.map((link) => ({ ...link, source }));
}

/** The links to `key`, in order. Text does not show where an address ends, so the start of one counts too. */
function matching(links: SourcedLink[], key: string): SourcedLink[] {
  const [host = ''] = key.split('/', 1);
  const onHost = links.filter((link) => {
    const start = addressOf(link, host.length + 'www.'.length).toLowerCase();
    return start.includes(host) || start.includes('xn--');
  });
  return onHost.slice(-MOST_LINKS_A_HOST).filter((link) => keyOf(addressOf(link)).startsWith(key));
}
