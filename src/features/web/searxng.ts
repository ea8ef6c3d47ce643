import { json } from 'node:stream/consumers';
import { z } from 'zod';
import type { Config } from '../../platform/config/config.ts';
import { httpClient } from '../../platform/http/client.ts';
import { type Findings, reach, searchFailed } from './search-results.ts';

const answer = z.object({
  results: z.array(z.object({ title: z.string().catch(''), url: z.string().catch(''), content: z.string().catch('') })),
  unresponsive_engines: z.array(z.unknown()).catch([]),
});

const REMEDIES: Record<number, string> = {
  403: 'Its JSON format is off. The operator must add json to search.formats in its settings.yml, and restart it.',
  429: 'The operator must turn off server.limiter in its settings.yml, or let this server pass it.',
};

export function searchSearxng(config: Config, baseUrl: string, q: string, signal: AbortSignal): Promise<Findings> {
  return reach('SearXNG', signal, async () => {
    const url = new URL(`${baseUrl}/search?${new URLSearchParams({ q, format: 'json' }).toString()}`);
    const response = await httpClient(config.env).request(url, { signal });
    const { statusCode = 0 } = response;
    if (statusCode !== 200) {
      response.destroy();
      const remedy = REMEDIES[statusCode] ?? 'The operator should check HANGO_SEARXNG_URL.';
      throw searchFailed(`SearXNG answered HTTP ${statusCode}. ${remedy}`);
    }
    const { results, unresponsive_engines } = answer.parse(await json(response));
    if (results.length === 0 && unresponsive_engines.length > 0)
      throw searchFailed('Nothing was found, but some of the engines behind SearXNG did not answer. Try again later.');
    return { hits: results.map(({ content, ...hit }) => ({ ...hit, excerpt: content })) };
  });
}
