import { z } from 'zod';
import type { Feature } from '../../core/feature.ts';
import { UPLOAD_LIMITS, type Upload } from '../../core/files/file.ts';
import { asMade, readFiles } from '../../core/files/intake.ts';
import { bytesOf, getFile, type StoredFile, storeFiles } from '../../core/files/store.ts';
import { combined } from '../../core/sessions/provenance.ts';
import { defineTool, type Tool } from '../../core/tools/tool.ts';
import type { Config } from '../../platform/config/config.ts';
import type { Db } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { runCode, SANDBOX_GUIDE } from './sandbox.ts';

export const code: Feature = { tools: ({ config }) => [runCodeTool(config)] };

function runCodeTool(config: Config): Tool {
  return defineTool({
    name: 'run_code',
    description: `Use it for all arithmetic and for any work on a table. ${SANDBOX_GUIDE}`,
    input: z.object({
      code: z.string().min(1).max(200_000),
      files: z.array(z.guid()).max(UPLOAD_LIMITS.count).default([]).describe('Ids.'),
    }),
    // The code itself changes nothing, but the files that it saves must be stored once.
    effect: 'database',
    async prepare({ code, files: ids }, { db, actor, signal, marksFor }) {
      const caller = { owner: actor.userId, signal };
      const inputs: StoredFile[] = [];
      for (const id of ids) inputs.push(await getFile(db, actor, id));
      const { text, isError, saved } = await runCode({ code, files: await uploadsOf(db, inputs) }, caller);
      // Code can put a secret into an address, so none that it prints or saves counts as given.
      const marks = { ...combined([await marksFor(code), ...inputs.map((file) => file.marks)]), addresses: [] };
      const made = (await readFiles(saved, caller)).map((file) => asMade(file, marks, actor));
      return { text, isError, marks, saved: made };
    },
    run: async ({ text, isError, marks, saved }, { db, run }) => {
      await storeFiles({ db, config }, saved, run.sessionId);
      // These come first, since a long result is cut after its first page.
      const lines = saved.map(({ id, name }) => `[Saved ${JSON.stringify(name)} as file ${id}. It has not been sent.]`);
      return { text: [...lines, text].join('\n'), isError, ...marks, shows: saved.map(({ id }) => id) };
    },
  });
}

async function uploadsOf(db: Db, files: StoredFile[]): Promise<Upload[]> {
  if (files.reduce((sum, { size }) => sum + size, 0) > UPLOAD_LIMITS.totalBytes)
    throw new HangoError('attachment_too_large', 'Code can take 20 MB of files at a time. Name fewer.');
  const uploads: Upload[] = [];
  for (const file of files) uploads.push({ name: file.name, bytes: await bytesOf(db, file) });
  return uploads;
}
