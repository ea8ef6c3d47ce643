import { BlockList, isIP } from 'node:net';
import type { Environment } from '../config/config.ts';
import { invalidSettings } from '../errors.ts';

/** The proxy through which `url` is reached, if any. */
export type ProxyChooser = (url: URL) => URL | undefined;

/** Never proxied, because the proxy would take these addresses to mean its own machine. */
const LOOPBACK = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0', '::'];
const SCHEMES = /^(https?|socks(4a?|5h?)?):$/;

/** The host without IPv6's brackets. `URL` has already normalised an IP address that was written in an unusual form. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

export function portOf({ port, protocol }: URL): number {
  return Number(port) || (protocol === 'https:' ? 443 : 80);
}

/**
 * Reads `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`. As in curl, the lower-case name wins. Throws
 * `invalid_settings` for a proxy that cannot be used, since going around it could send data where it must not go.
 */
export function readProxies(env: Environment): ProxyChooser {
  const [https, http, all] = ['HTTPS_PROXY', 'HTTP_PROXY', 'ALL_PROXY'].map((name) => proxyIn(env, name));
  const exceptions = [...LOOPBACK, ...(lookUp(env, 'NO_PROXY')?.text.split(/[\s,]+/) ?? [])].map(matcherFor);
  return (url) => {
    const proxy = (url.protocol === 'https:' ? https : http) ?? all;
    if (!proxy) return undefined;
    const host = hostOf(url).replace(/\.$/, '');
    return exceptions.some((matches) => matches(host, portOf(url))) ? undefined : proxy;
  };
}

function lookUp(env: Environment, capitals: string): { name: string; text: string } | undefined {
  const spellings = [capitals.toLowerCase(), capitals].map((name) => ({ name, text: env[name]?.trim() ?? '' }));
  return spellings.find(({ text }) => text);
}

/** The error never quotes the value, which may hold a password. */
function proxyIn(env: Environment, capitals: string): URL | undefined {
  const { name, text } = lookUp(env, capitals) ?? {};
  if (!text) return undefined;
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (url && isUsable(url)) return url;
  throw invalidSettings(
    `${name} must be a proxy's URL, such as http://proxy.example:3128 or socks5h://user:password@proxy.example:1080. In a user name or password, write / as %2F, ? as %3F, # as %23 and % as %25.`,
  );
}

function isUsable({ protocol, hostname, username, password, pathname, search, hash }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
  } catch {
    return false;
  }
  // A password with a bare `/`, `?` or `#` turns the user name into the host, and the rest into a path.
  return SCHEMES.test(protocol) && hostname !== '' && /^\/?$/.test(pathname + search + hash);
}

/** An entry is `*`, a domain with its subdomains, an IP address or a CIDR range, and may end in `:PORT`. */
function matcherFor(entry: string): (host: string, port: number) => boolean {
  if (entry === '*') return () => true;
  const [, place = entry, onlyPort] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  const covers = networkMatcher(place) ?? domainMatcher(place);
  return (host, port) => (!onlyPort || Number(onlyPort) === port) && covers(host);
}

function networkMatcher(text: string): ((host: string) => boolean) | undefined {
  const [, address = '', prefix] = /^([\da-f:.]+)(?:\/(\d+))?$/i.exec(text) ?? [];
  const bits = isIP(address) === 4 ? 32 : 128;
  if (!isIP(address) || Number(prefix) > bits) return undefined;
  const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 4 ? 'ipv4' : 'ipv6');
  const network = new BlockList();
  network.addSubnet(address, Number(prefix ?? bits), familyOf(address));
  return (host) => isIP(host) !== 0 && network.check(host, familyOf(host));
}

function domainMatcher(text: string): (host: string) => boolean {
  const domain = text.toLowerCase().replace(/^\*?\.|\.$/g, '');
  return (host) => domain !== '' && !isIP(host) && `.${host}`.endsWith(`.${domain}`);
}
