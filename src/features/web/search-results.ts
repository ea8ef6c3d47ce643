import { OUTSIDE } from '../../core/sessions/provenance.ts';
import { untrusted } from '../../core/tools/results.ts';
import type { ToolOutput } from '../../core/tools/tool.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { truncate } from '../../platform/text/text.ts';

const MOST_HITS = 8;

export interface Hit {
  title: string;
  url: string;
  excerpt?: string | null | undefined;
}

export interface Findings {
  hits: Hit[];
  /** What a model has made of the pages, where the hits have no excerpts. */
  report?: string;
}

/** Of the addresses in the text, only the hits' own count as given: a report can repeat the query. */
export function resultOf({ hits, report = '' }: Findings): ToolOutput {
  if (hits.length === 0) return { text: 'Nothing was found. Try other words.' };
  const line = (text: string, limit: number): string => truncate(text, limit).replace(/\s+/g, ' ').trim();
  const shown = hits.slice(0, MOST_HITS);
  const list = shown.map(({ title, url, excerpt }) =>
    `${line(title, 200)}\n${line(url, 1000)}\n${line(excerpt ?? '', 500)}`.trim(),
  );
  const addresses = shown.map(({ url }) => line(url, 1000).replace(/^https?:\/\//i, ''));
  return { text: untrusted([report, ...list].join('\n\n').trim()), ...OUTSIDE, addresses };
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
