import { HangoError } from '../src/platform/errors.ts';
import type { Page } from './types.ts';

/** Only a key from a sign-in link has an `id`. The console revokes such a key when the person signs out. */
interface Credential {
  key: string;
  id?: string;
}

const STORED = 'hango-key';
export const SIGNED_OUT = 'hango-signed-out';

export function credential(): Credential | null {
  return JSON.parse(sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED) ?? 'null') as Credential | null;
}

/** A key from a link expires, so it may stay in `localStorage`. A typed key is kept only until the tab closes. */
export function keepCredential(next: Credential | null): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORED);
  if (next) (next.id ? localStorage : sessionStorage).setItem(STORED, JSON.stringify(next));
}

/** Throws a `HangoError` with the server's message. Paths are relative, so a proxy may add a prefix. */
export async function send(
  path: string,
  init: Omit<RequestInit, 'headers'> & { headers?: Record<string, string> },
): Promise<Response> {
  const headers = { authorization: `Bearer ${credential()?.key}`, 'content-type': 'application/json', ...init.headers };
  const response = await fetch(`v1/${path}`, { ...init, headers, cache: 'no-store' }).catch(() => {
    throw new Error('Cannot reach hango. Check your connection and try again.');
  });
  if (response.ok) return response;
  const body = (await response.json().catch(() => null)) as { error?: { code: string; message: string } } | null;
  if (body?.error?.code === 'unauthorized') {
    keepCredential(null);
    dispatchEvent(new Event(SIGNED_OUT));
    throw new HangoError('unauthorized', 'That key is wrong, revoked or expired.', response.status);
  }
  const { code = 'unavailable', message = `hango answered ${response.status}. Try again.` } = body?.error ?? {};
  throw new HangoError(code, message, response.status);
}

export async function call<Body>(method: string, path: string, body?: object): Promise<Body> {
  const response = await send(path, { method, body: body && JSON.stringify(body) });
  return (response.status === 204 ? undefined : await response.json()) as Body;
}

export function get<Body>(path: string): Promise<Body> {
  return call('GET', path);
}

/** Follows the pages of a list until it ends, or has given `atLeast` items. */
export async function list<Item>(path: string, atLeast = Infinity): Promise<Page<Item>> {
  const data: Item[] = [];
  let cursor: string | null = null;
  do {
    const query = `limit=${Math.min(500, atLeast)}${cursor ? `&cursor=${cursor}` : ''}`;
    const page: Page<Item> = await get(`${path}${path.includes('?') ? '&' : '?'}${query}`);
    data.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor && data.length < atLeast);
  return { data, next_cursor: cursor };
}

export async function all<Item>(path: string): Promise<Item[]> {
  return (await list<Item>(path)).data;
}
