import type { LookupAddress } from 'node:dns';
import dns from 'node:dns/promises';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { hostOf, portOf } from '../../platform/http/proxies.ts';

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

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

/**
 * Whether an IP address is on the open internet. IPv6 forms that embed an IPv4 address never are. `ownNetworks` are
 * the CIDRs of this machine's interfaces: with IPv6, the devices of a home have addresses that look public.
 */
export function isPublicAddress(text: string, ownNetworks: readonly string[]): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  const within = (network: typeof GLOBAL_IPV6): boolean =>
    address.kind() === network[0].kind() && address.match(network);
  if (address.range() !== 'unicast' || (address.kind() === 'ipv6' && !within(GLOBAL_IPV6))) return false;
  return !ownNetworks.some((cidr) => within(ipaddr.parseCIDR(cidr)));
}

export function isPublicFromHere(address: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((each = []) => each.flatMap(({ cidr }) => cidr ?? []));
  return isPublicAddress(address, own);
}

export function isAllowedHost(url: URL, allowed: readonly string[]): boolean {
  return allowed.includes(`${url.hostname}:${portOf(url)}`);
}
