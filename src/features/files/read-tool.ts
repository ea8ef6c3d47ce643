import { z } from 'zod';
import { PAGE_SIZE, PDF } from '../../core/files/file.ts';
import { attachmentOf } from '../../core/files/intake.ts';
import { loadPages, pagesContaining, type StoredPage, storePicture } from '../../core/files/pages.ts';
import { renderPdfPage } from '../../core/files/readers/index.ts';
import { bytesOf, getFile } from '../../core/files/store.ts';
import { type OutlinedFile, withOutline } from '../../core/files/unread.ts';
import { FILE_READ, textOfPage } from '../../core/files/view.ts';
import { untrusted } from '../../core/tools/results.ts';
import { defineTool, type ToolContext } from '../../core/tools/tool.ts';
import { HangoError } from '../../platform/errors.ts';

const MOST_PAGES = 10;
const MOST_PICTURES = 3;
const MATCHES_NAMED = 20;

export const fileReadTool = defineTool({
  name: FILE_READ,
  description: 'Reads a file, some pages at a time.',
  input: z.object({
    id: z.guid(),
    page: z.int32().min(1).default(1),
    find: z.string().default('').describe('Skip to the next page with this text.'),
    picture: z.boolean().default(false).describe("See a PDF's page as it looks."),
  }),
  effect: 'none',
  run: async ({ id, page, find, picture }, context) => {
    const { db, actor, signal } = context;
    const file = await withOutline(db, await getFile(db, actor, id), { owner: actor.userId, signal });
    const { pages: count, remark, scans, pictured } = file.outline;
    if (count === 0) return { text: remark ?? 'The file holds nothing to read.', ...file.marks };
    if (page > count) throw new HangoError('not_found', `The file's last page is ${count}.`);
    const [first, ...alsoOn] = find ? await pagesContaining(db, id, page, find) : [page];
    if (!first) return { text: `No page from ${page} on has that text. Pictures are not searched.`, ...file.marks };

    const loaded = await loadPages(db, id, first, picture ? first : first + MOST_PAGES - 1);
    const isSeen = ({ number }: StoredPage): boolean => picture || scans.includes(number) || pictured.includes(number);
    const pages = leading(loaded, isSeen);
    const seen = pages.filter((each) => isSeen(each) && (each.picture || file.media_type === PDF));
    await renderMissing(seen, file, context);

    const text = pages.map((each) => textOfPage(each, file)).join('');
    const last = first + pages.length - 1;
    const lines = [
      text && untrusted(text),
      `[${last > first ? `Pages ${first} to ${last}` : `Page ${first}`} of ${count}. ${remark ?? ''}`
        .trimEnd()
        .concat(']'),
      alsoOn.length > 0 && `[That text is also on pages ${alsoOn.slice(0, MATCHES_NAMED).join(', ')}.]`,
    ];
    const files = seen.map(({ number }) => ({ ...attachmentOf(file), page: number }));
    return { text: lines.filter(Boolean).join('\n'), files, ...file.marks, shows: [id] };
  },
});

/** As many pages as one result should hold, and at least one. */
function leading(pages: StoredPage[], isSeen: (page: StoredPage) => boolean): StoredPage[] {
  let [characters, pictures] = [0, 0];
  const end = pages.findIndex((page, index) => {
    characters += page.text.length;
    pictures += Number(isSeen(page));
    return index > 0 && (characters > PAGE_SIZE || pictures > MOST_PICTURES);
  });
  return end < 0 ? pages : pages.slice(0, end);
}

async function renderMissing(
  pages: StoredPage[],
  file: OutlinedFile,
  { db, actor, signal }: ToolContext,
): Promise<void> {
  let bytes: Buffer | undefined;
  for (const { number } of pages.filter(({ picture }) => !picture)) {
    bytes ??= await bytesOf(db, file);
    await storePicture(
      db,
      file.id,
      number,
      await renderPdfPage({ name: file.name, bytes, page: number }, { owner: actor.userId, signal }),
    );
  }
}
