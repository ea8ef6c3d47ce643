import { z } from 'zod';
import { truncate } from '../../platform/text/text.ts';
import { OUTSIDE } from '../../core/sessions/provenance.ts';
import { defineTool, type ToolContext } from '../../core/tools/tool.ts';
import { disclosedByOpening } from '../../core/tools/given-addresses.ts';
import { untrusted } from '../../core/tools/long-results.ts';
import { searchAnthropic } from './anthropic-search.ts';
import { type Findings, resultOf, searchFailed } from './search-results.ts';
import { searchSearxng } from './searxng.ts';

const MOST_CHARACTERS = 200_000;

export const webFetchTool = defineTool({
  name: 'web_fetch',
  description:
    'Reads a public web page as Markdown. A URL that is not from the person, a search or a page may need their approval.',
  input: z.object({ url: z.url('must be a whole URL, such as https://example.com/page').max(4000) }),
  effect: 'none',
  discloses: ({ url }, context) => disclosedByOpening(url, context),
  run: async ({ url }, { config, actor, signal }) => {
    const [{ download }, { toMarkdown }] = await Promise.all([import('./download.ts'), import('./markdown.ts')]);
    const page = await download(new URL(url), config, signal);
    const text = page.isHtml ? await toMarkdown(page, actor.userId, signal) : page.text;
    if (!text.trim()) return 'The page has no text. It may need JavaScript, which is not run. Try another source.';
    const note = page.cut || text.length > MOST_CHARACTERS ? 'The page is too long, so this is only its start.\n' : '';
    const content = untrusted(`URL: ${page.url}\n\n${truncate(text, MOST_CHARACTERS)}`);
    return { text: note + content, isError: false, ...OUTSIDE };
  },
});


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
