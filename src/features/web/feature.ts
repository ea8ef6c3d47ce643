import { z } from 'zod';
import { SUBSCRIPTION } from '../../core/agents/agent.ts';
import type { Feature } from '../../core/feature.ts';
import { OUTSIDE } from '../../core/sessions/provenance.ts';
import { untrusted } from '../../core/tools/results.ts';
import { defineTool, type Tool, type ToolContext } from '../../core/tools/tool.ts';
import type { Config } from '../../platform/config/config.ts';
import { truncate } from '../../platform/text/text.ts';
import { searchAnthropic } from './anthropic-search.ts';
import { type Findings, resultOf, searchFailed } from './search-results.ts';
import { searchSearxng } from './searxng.ts';

const MOST_CHARACTERS = 200_000;

export const web: Feature = { tools: ({ config }) => [fetchTool(config), searchTool(config)] };

function fetchTool(config: Config): Tool {
  return defineTool({
    name: 'web_fetch',
    description:
      'Reads a public web page or file. A URL that is not from the person, a search or a page may need their approval.',
    input: z.object({ url: z.url('must be a whole URL, such as https://example.com/page').max(4000) }),
    effect: 'none',
    discloses: ({ url }, { disclosedByOpening }) => disclosedByOpening(url),
    run: async ({ url }, { actor, signal }) => {
      const [{ download }, { toMarkdown }] = await Promise.all([import('./download.ts'), import('./markdown.ts')]);
      const page = await download(new URL(url), config, signal);
      if ('bytes' in page) return { text: 'That is a file. It holds untrusted text from outside.', files: [page] };
      const caller = { owner: actor.userId, signal };
      const text = page.isHtml ? await toMarkdown({ html: page.text, url: page.url }, caller) : page.text;
      if (!text.trim()) return 'The page has no text. It may need JavaScript, which is not run. Try another source.';
      const note =
        page.cut || text.length > MOST_CHARACTERS ? 'The page is too long, so this is only its start.\n' : '';
      const content = untrusted(`URL: ${page.url}\n\n${truncate(text, MOST_CHARACTERS)}`);
      return { text: note + content, ...OUTSIDE };
    },
  });
}

function searchTool(config: Config): Tool {
  return defineTool({
    name: 'web_search',
    description: 'Searches the web.',
    input: z.object({ query: z.string().trim().min(1).max(500) }),
    effect: 'none',
    // An agent on the subscription spends nothing on the API key unless it was set up to.
    offer: ({ agent }) =>
      agent.provider !== SUBSCRIPTION && (config.web.searxngUrl || config.anthropic.apiKey) ? 'by_default' : 'if_named',
    run: async ({ query }, context) => resultOf(await search(config, query, context)),
  });
}

function search(config: Config, query: string, context: ToolContext): Promise<Findings> {
  const { searxngUrl } = config.web;
  const { apiKey } = config.anthropic;
  if (searxngUrl) return searchSearxng(config, searxngUrl, query, context.signal);
  if (apiKey) return searchAnthropic(config, apiKey, query, context);
  throw searchFailed('Search is not set up. The operator must set HANGO_SEARXNG_URL or ANTHROPIC_API_KEY.');
}
