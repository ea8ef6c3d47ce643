import { z } from 'zod';
import { truncate } from '../../common/text.ts';
import { OUTSIDE } from '../../sessions/provenance.ts';
import { defineTool } from '../define.ts';
import { disclosedByOpening } from './given-addresses.ts';
import { untrusted } from './untrusted.ts';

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
