import { z } from 'zod';
import type { ToolContext } from '../../runs/tool.ts';
import { defineTool } from '../define.ts';
import { searchAnthropic } from './anthropic-search.ts';
import { type Findings, resultOf, searchFailed } from './search-results.ts';
import { searchSearxng } from './searxng.ts';

export const webSearchTool = defineTool({
  name: 'web_search',
  description: 'Searches the web.',
  input: z.object({ query: z.string().trim().min(1).max(500) }),
  effect: 'none',
  // An agent on the subscription spends nothing on the API key unless it was set up to.
  offer: ({ agent }, { web, anthropic }) =>
    agent.provider !== 'claude_cli' && (web.searxngUrl || anthropic.apiKey) ? 'by_default' : 'if_named',
  run: async ({ query }, context) => resultOf(await search(query, context)),
});

function search(query: string, context: ToolContext): Promise<Findings> {
  const { web, anthropic } = context.config;
  if (web.searxngUrl) return searchSearxng(web.searxngUrl, query, context);
  if (anthropic.apiKey) return searchAnthropic(anthropic.apiKey, query, context);
  throw searchFailed('Search is not set up. The operator must set HANGO_SEARXNG_URL or ANTHROPIC_API_KEY.');
}
