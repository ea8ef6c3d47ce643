import { z } from 'zod';
import { HangoError } from '../../common/errors.ts';
import { type ResultPage, readResult } from '../../sessions/result-pages.ts';
import { defineTool } from '../define.ts';
import { untrusted } from '../web/untrusted.ts';

export function showPage({ id, page, pages, text }: ResultPage): string {
  const more = page < pages ? ' Call read_result with this id for more.' : '';
  return `${text}\n[Page ${page} of ${pages} of result ${id}.${more}]`;
}

export const readResultTool = defineTool({
  name: 'read_result',
  description: 'Reads a page of a tool result that was too long to show whole.',
  input: z.object({
    id: z.guid(),
    page: z.int32().min(1).default(1).describe('Counted from 1.'),
    find: z.string().default('').describe('Skip ahead to the first page that contains this text.'),
  }),
  effect: 'none',
  run: async ({ id, page, find }, { db, actor }) => {
    const found = await readResult(db, actor, id, page, find);
    if (!found) throw new HangoError('not_found', 'No such page. Check the id, the page number and the text to find.');
    // The tags around a web page are on its first and last page only.
    return { text: showPage({ ...found, text: untrusted(found.text) }), isError: false, ...found.marks };
  },
});
