import { z } from 'zod';
import { listHits, reach, searchFailed } from './search-results.ts';

const answer = z.object({
  results: z.array(z.object({ title: z.string().catch(''), url: z.string().catch(''), content: z.string().catch('') })),
  unresponsive_engines: z.array(z.unknown()).catch([]),
});

const REMEDIES: Record<number, string> = {
  403: 'Its JSON format is off. The operator must add json to search.formats in its settings.yml, and restart it.',
  429: 'The operator must turn off server.limiter in its settings.yml, or let this server pass it.',
};

/** Empty when nothing was found. */
export function searchSearxng(baseUrl: string, q: string, signal: AbortSignal): Promise<string> {
  return reach('SearXNG', signal, async () => {
    const { request } = await import('undici');
    const { statusCode, body } = await request(`${baseUrl}/search`, { query: { q, format: 'json' }, signal });
    if (statusCode !== 200) {
      await body.dump();
      const remedy = REMEDIES[statusCode] ?? 'The operator should check HANGO_SEARXNG_URL.';
      throw searchFailed(`SearXNG answered HTTP ${statusCode}. ${remedy}`);
    }
    const { results, unresponsive_engines } = answer.parse(await body.json());
    if (results.length === 0 && unresponsive_engines.length > 0)
      throw searchFailed('Nothing was found, but some of the engines behind SearXNG did not answer. Try again later.');
    return listHits(results.map(({ content, ...hit }) => ({ ...hit, excerpt: content })));
  });
}
