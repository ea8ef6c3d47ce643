import dns from 'node:dns/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { addressesFor } from '../../../src/features/web/guard.ts';

afterEach(() => vi.restoreAllMocks());

/** The guard's decision on a name that has these addresses. Nothing is looked up, and nothing connects. */
function decide(addresses: string[], isProxied: boolean) {
  const found = addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));
  vi.spyOn(dns, 'lookup').mockResolvedValue(found);
  return addressesFor(new URL('https://site.test'), [], isProxied);
}

test.each([false, true])('only the public addresses of a name are given out (proxy: %s)', async (isProxied) => {
  const inside = ['127.0.0.1', '10.0.0.1', '::1', 'fd00::1'];
  expect(await decide([...inside, '1.2.3.4'], isProxied)).toEqual([{ address: '1.2.3.4', family: 4 }]);
  await expect(decide(inside, isProxied)).rejects.toThrow('not on the public internet');
});
