import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isPublicAddress } from '../../../src/features/web/guard.ts';
import { parseConfig } from '../../../src/platform/config/config.ts';

const words = (text: string) => text.trim().split(/\s+/);

test('only addresses of the open internet are public', () => {
  const closed = words(`
    0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.64.0.1
    100.100.100.200 192.0.0.192 192.0.2.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0
    fc00::1 fd00:ec2::254 fec0::1 ff02::1 2001:db8::1 2001::1 100::1 64:ff9b:1::1 nonsense`);
  expect(closed.filter((address) => isPublicAddress(address, []))).toEqual([]);
  const open = words('1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111');
  expect(open.filter((address) => isPublicAddress(address, []))).toEqual(open);
});

test('no IPv6 embedding of a private address is public', () => {
  const embeddings = fc.tuple(fc.constantFrom('7f00', 'a00', 'c0a8', 'a9fe'), fc.nat(0xffff)).map(([high, low]) => {
    const bits = `${high}:${low.toString(16)}`;
    return [`::ffff:${bits}`, `::${bits}`, `::ffff:0:${bits}`, `64:ff9b::${bits}`, `2002:${bits}::1`];
  });
  fc.assert(
    fc.property(embeddings, (forms) => !forms.some((form) => isPublicAddress(form, []))),
    { seed: 1 },
  );
});

test('the networks that the machine is on are not public', () => {
  const own = ['192.168.1.5/24', '2a02:1:2:3::5/64'];
  expect(isPublicAddress('2a02:1:2:3::1', own)).toBe(false);
  expect(isPublicAddress('2a02:1:2:4::1', own)).toBe(true);
});

test('allowed hosts are spelled as in URLs, and need a port', () => {
  const hostsOf = (list?: string) => parseConfig({ HOME: '/nowhere', HANGO_WEB_FETCH_ALLOW: list }).web.allowedHosts;
  expect(hostsOf()).toEqual([]);
  expect(hostsOf('Wiki.Home:80, [0::1]:8443')).toEqual(['wiki.home:80', '[::1]:8443']);
  expect(() => hostsOf('wiki.home')).toThrow('HANGO_WEB_FETCH_ALLOW must be a list of HOST:PORT');
});
