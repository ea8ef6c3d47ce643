// Schemas for the kinds of value that settings have.

import { isIPv4 } from 'node:net';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { z } from 'zod';

/** Environment variables, by name. */
export type Environment = Readonly<Record<string, string | undefined>>;

export interface HostPort {
  host: string;
  port: number;
}

/** US dollars per million tokens. */
export interface Price {
  input: number;
  output: number;
  cacheRead: number;
}

/** A schema for a setting that `read` turns into a value. If it returns undefined, the error is "must be EXPECTED". */
function parsed<T>(expected: string, read: (text: string) => T | undefined): z.ZodType<T, string> {
  return z.string().transform((text, context) => {
    const result = read(text);
    if (result !== undefined) return result;
    context.addIssue(`must be ${expected}`);
    return z.NEVER;
  });
}

export function oneOf<const T extends string>(choices: readonly T[]): z.ZodType<T, string> {
  return parsed(`one of ${choices.join(', ')}`, (text) => choices.find((choice) => choice === text.toLowerCase()));
}

export function path(text: string): string {
  return resolve(text.replace(/^~(?=\/|$)/, () => homedir()));
}

export const flag = z.stringbool('must be true or false');
export const key = z.string().regex(/^[!-~]+$/, 'must be one word of ASCII characters; copy it again');
export const uuid = z.guid('must be a UUID, as GET /v1/me shows it').toLowerCase();
export const httpUrl = z
  .url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' })
  .transform((url) => url.replace(/\/+$/, ''));
export const databaseUrl = z
  .string()
  .regex(
    /^postgres(ql)?:\/\//,
    'must look like postgres://user:password@host:5432/database; leave it out for the private cluster',
  );

export const count = parsed('a whole number from 1 to 1000000', (text) =>
  /^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 1e6 ? Number(text) : undefined,
);

const AMOUNT = /^\d+(\.\d+)?$/;
export const dollars = z
  .string()
  .regex(AMOUNT, 'must be an amount of US dollars such as 100 or 12.50')
  .transform(Number);

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** Node's timers overflow at 24.8 days. */
const LONGEST_MS = 24 * 86_400_000;

export const duration = parsed('a duration such as 90s, 10m or 2h, at most 24d', (text) => {
  if (text === '0') return 0;
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(text.toLowerCase()) ?? [];
  const ms = Math.round(Number(amount) * (UNIT_MS[unit] ?? Number.NaN));
  return ms <= LONGEST_MS ? ms : undefined;
});
export const positiveDuration = duration.refine((ms) => ms > 0, 'must be longer than 0, such as 90s or 10m');

export const address = parsed<HostPort>('HOST:PORT, such as 127.0.0.1:8080', (text) => {
  const [, ipv6, name, port] = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  const host = ipv6 ?? name;
  return host && Number(port) < 65_536 ? { host, port: Number(port) } : undefined;
});
export const loopbackAddress = address.refine(
  ({ host }) => host === 'localhost' || host === '::1' || (isIPv4(host) && host.startsWith('127.')),
  'must be a loopback address, such as 127.0.0.1:0',
);

export const hosts = parsed<string[]>('a list of HOST:PORT, such as wiki.home:80,192.168.1.20:8443', (text) => {
  const list: string[] = [];
  for (const entry of text.split(/[\s,]+/).filter(Boolean)) {
    const port = address.safeParse(entry).data?.port;
    const hostname = URL.parse(`http://${entry}`)?.hostname;
    if (!port || !hostname) return undefined;
    list.push(`${hostname}:${port}`);
  }
  return list;
});

export const prices = parsed<Record<string, Price>>(
  'a list of MODEL=INPUT/OUTPUT or MODEL=INPUT/OUTPUT/CACHE_READ in dollars per million tokens, such as llama3=0/0,big-model=3/15/0.30',
  (text) => {
    const table: Record<string, Price> = {};
    for (const entry of text.split(',').filter((part) => part.trim())) {
      const [model, rates = ''] = entry.split('=').map((part) => part.trim());
      const amounts = rates.split('/').map((rate) => rate.trim());
      const [input, output, cacheRead] = amounts.map(Number);
      if (!model || input === undefined || output === undefined) return undefined;
      if (amounts.length > 3 || !amounts.every((amount) => AMOUNT.test(amount))) return undefined;
      table[model] = { input, output, cacheRead: cacheRead ?? input / 10 };
    }
    return table;
  },
);
