import { codeOf, HangoError } from '../../common/errors.ts';
import { truncate } from '../../common/text.ts';

const MOST_HITS = 8;

export interface Hit {
  title: string;
  url: string;
  excerpt?: string | null | undefined;
}

export function listHits(hits: readonly Hit[]): string {
  const line = (text: string, limit: number): string => truncate(text, limit).replace(/\s+/g, ' ').trim();
  return hits
    .slice(0, MOST_HITS)
    .map(({ title, url, excerpt }) => `${line(title, 200)}\n${line(url, 1000)}\n${line(excerpt ?? '', 500)}`.trim())
    .join('\n\n');
}

export function searchFailed(message: string): HangoError {
  return new HangoError('search_failed', message);
}

/** Runs an exchange with `service`. Every failure but the abort of `signal` becomes a `HangoError`. */
export async function reach<T>(service: string, signal: AbortSignal, exchange: () => Promise<T>): Promise<T> {
  try {
    return await exchange();
  } catch (error) {
    if (signal.aborted || error instanceof HangoError) throw error;
    throw searchFailed(`The search at ${service} failed (${codeOf(error) ?? 'unreadable response'}). Try again later.`);
  }
}
