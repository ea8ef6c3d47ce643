import type { LookupAddress } from 'node:dns';
import dns from 'node:dns/promises';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { hostOf, isAllowedHost, isPublicFromHere } from './address.ts';

function refused(message: string): HangoError {
  return new HangoError('address_refused', message);
}

const NOT_PUBLIC =
  'That address is not on the public internet, so it was not opened. The operator can list a host of their own network in HANGO_WEB_FETCH_ALLOW.';

/**
 * The only addresses at which `url` may be reached, or undefined for a host that the operator allows at any. The
 * request goes to these, also through a proxy, so a name cannot change its address between the check and the use.
 */
export async function addressesFor(
  url: URL,
  allowed: readonly string[],
  isProxied: boolean,
): Promise<LookupAddress[] | undefined> {
  if (url.protocol !== 'http:' && url.protocol !== 'https:') throw refused('Only http and https URLs can be opened.');
  if (url.username || url.password) throw refused('A URL with a user name or password is not opened. Leave them out.');
  if (isAllowedHost(url, allowed)) return undefined;
  // A literal comes back as it is.
  const found = await dns.lookup(hostOf(url), { all: true }).catch((error: unknown) => {
    if (!isProxied) throw error;
    throw refused(
      `This server cannot look up that name (${codeOf(error)}), so it cannot check that the proxy would reach a public address. Check the URL. If it is right, the operator must give this server DNS, or list the host in HANGO_WEB_FETCH_ALLOW.`,
    );
  });
  const open = found.filter(({ address }) => isPublicFromHere(address));
  if (open.length === 0) throw refused(NOT_PUBLIC);
  return open;
}
