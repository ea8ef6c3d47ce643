import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { portOf } from '../../platform/http/proxies.ts';

export { hostOf } from '../../platform/http/proxies.ts';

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
