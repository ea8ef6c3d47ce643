import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import { Agent } from 'undici';
import { HangoError } from '../../common/errors.ts';
import { hostOf, isAllowedHost, isPublicFromHere } from './address.ts';

function refused(message: string): HangoError {
  return new HangoError('address_refused', message);
}

const NOT_PUBLIC =
  'That address is not on the public internet, so it was not opened. The operator can list a host of their own network in HANGO_WEB_FETCH_ALLOW.';

/** The socket connects to what this gives it, so a name cannot change its address between the check and the use. */
const lookUpPublic: LookupFunction = (hostname, options, done) => {
  lookup(hostname, { ...options, all: true })
    .then((found) => found.filter(({ address }) => isPublicFromHere(address)))
    .then(
      (open) => done(open.length > 0 ? null : refused(NOT_PUBLIC), open),
      (error: Error) => done(error, []),
    );
};

// With `autoSelectFamily`, a socket always asks for the whole list of addresses.
const toPublic = new Agent({ connect: { lookup: lookUpPublic, autoSelectFamily: true } });
const toAllowed = new Agent();

/** The only way in which `url` may be reached. Throws if it can already tell that there is none. */
export function dispatcherFor(url: URL, allowed: readonly string[]): Agent {
  if (url.protocol !== 'http:' && url.protocol !== 'https:') throw refused('Only http and https URLs can be opened.');
  if (url.username || url.password) throw refused('A URL with a user name or password is not opened. Leave them out.');
  if (isAllowedHost(url, allowed)) return toAllowed;
  // A literal is never looked up.
  if (isIP(hostOf(url)) && !isPublicFromHere(hostOf(url))) throw refused(NOT_PUBLIC);
  return toPublic;
}
