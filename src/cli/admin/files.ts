import { writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import type { FileInfo } from '../../core/sessions/message.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { type ApiClient, findByName } from '../support/api-client.ts';
import { oneLine, table } from '../support/terminal.ts';
import { deleteCommand, subcommand } from './subcommand.ts';

const PATH = '/v1/files';

export function defineFiles(files: Command): void {
  subcommand(files, 'list [words...]', 'list your files, or search them', async (api, _options, ...words) => {
    const all = await api.list<FileInfo>(`${PATH}?query=${encodeURIComponent(words.join(' '))}`);
    const rows = all.map(({ name, size, id }) => [name, String(size), id]);
    return { json: all, text: table([['Name', 'Bytes', 'Id'], ...rows]) };
  });

  // The person names the path, since a model may have chosen the file's own name.
  const getHelp = 'save a file, given by name or id, at a new path';
  subcommand(files, 'get <name> <path>', getHelp, async (api, _options, name, path) => {
    const file = await findFile(api, name);
    await writeFile(path, await api.download(`${PATH}/${file.id}/content`), { flag: 'wx' }).catch((error: unknown) => {
      throw new HangoError(
        'invalid_request',
        oneLine(`${path} cannot be created (${codeOf(error)}). Give a new path.`),
      );
    });
    return { json: file, text: `Saved ${path}.` };
  });

  deleteCommand(files, 'delete <name>', 'delete a file, given by name or id', async (api, _options, given) => {
    const { id, name } = await findFile(api, given);
    return { listPath: PATH, id, action: `delete ${name}`, done: `Deleted ${name}.` };
  });
}

async function findFile(api: ApiClient, nameOrId: string): Promise<FileInfo> {
  return findByName('file', await api.list<FileInfo>(PATH), nameOrId);
}
