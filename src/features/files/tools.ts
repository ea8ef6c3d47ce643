import { z } from 'zod';
import { asMade, infoOf, readFile } from '../../core/files/intake.ts';
import { getFile, listFiles, searchFiles, storeFiles } from '../../core/files/store.ts';
import { makeFile } from '../../core/files/writers/index.ts';
import { combined } from '../../core/sessions/provenance.ts';
import { defineTool, type Tool } from '../../core/tools/tool.ts';
import type { Config } from '../../platform/config/config.ts';
import { truncate } from '../../platform/text/text.ts';
import { dayAndSize } from './listing.ts';

const LISTED = 20;
const CAPTION_SHOWN = 100;

/** A task's files would reach nobody, and a chat completion has no way to carry one. */
const offerIfSomeoneReceives: Tool['offer'] = ({ origin, throwaway }) =>
  origin === 'parent' || throwaway ? 'never' : 'by_default';

export const fileListTool = defineTool({
  name: 'file_list',
  description: 'Lists the files sent or made in any conversation: the newest, or the best matches.',
  input: z.object({
    query: z.string().max(2000).default('').describe('Words of the name, caption or text, or a month such as 2027-01.'),
  }),
  effect: 'none',
  run: async ({ query }, { db, actor }) => {
    const files = query
      ? await searchFiles(db, actor, query, LISTED)
      : (await listFiles(db, actor, { limit: LISTED })).data;
    if (files.length === 0) return query ? 'No file matches. Try other words, or none.' : 'There are no files.';
    const lines = files.map((file) => {
      const caption = file.caption && `, sent with ${JSON.stringify(truncate(file.caption, CAPTION_SHOWN))}`;
      return `${file.id} ${JSON.stringify(file.name)} (${dayAndSize(file, actor)})${caption}`;
    });
    // A model may have chosen a name, so no address in one counts as given.
    return { text: lines.join('\n'), ...combined(files.map(({ marks }) => marks)), addresses: [] };
  },
});

export const fileSendTool = defineTool({
  name: 'file_send',
  description: 'Sends a stored file to the person.',
  input: z.object({ id: z.guid() }),
  effect: 'database',
  offer: offerIfSomeoneReceives,
  run: async ({ id }, { db, actor }) => ({ text: 'Sent.', sent: infoOf(await getFile(db, actor, id)), shows: [id] }),
});

export function fileCreateTool(config: Config): Tool {
  return defineTool({
    name: 'file_create',
    description:
      'Makes a file and sends it to the person. Give CSV for a .xlsx (values, no formulas), Markdown for a .docx, SVG for a .png, or the text of a text file.',
    input: z.object({ name: z.string().trim().min(1).max(200), content: z.string().min(1).max(2_000_000) }),
    effect: 'database',
    offer: offerIfSomeoneReceives,
    async prepare({ name, content }, { actor, signal, marksFor }) {
      const caller = { owner: actor.userId, signal };
      const file = await readFile(await makeFile({ name, content }, caller), caller);
      return asMade(file, await marksFor(`${name}\n${content}`), actor);
    },
    run: async (file, { db, run }) => {
      await storeFiles({ db, config }, [file], run.sessionId);
      return { text: `Sent, and kept as file ${file.id}.`, sent: infoOf(file), shows: [file.id] };
    },
  });
}
