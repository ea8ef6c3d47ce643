import { z } from 'zod';
import { type ChatReply, type Command, type CommandCall, numbered } from '../../core/chat/commands/command.ts';
import { bytesUsed, deleteFile, getFile, listFiles, searchFiles } from '../../core/files/store.ts';
import { dayAndSize, sizeInWords } from './listing.ts';
import { wordsIn } from './words.ts';

const SHOWN = 10;

/** In a group these are the group's files, never anyone's own. */
export const filesCommand: Command = {
  name: 'files',
  describe: (language) => wordsIn(language).menu,
  scope: 'anywhere',
  async run(call) {
    const { services, actor, argument } = call;
    const own = wordsIn(actor.language);
    const [verb, operand] = argument.split(' ');
    const id = z.guid().safeParse(operand).data;
    if (!id || verb === 'after') return list(call, id);
    if (verb !== 'delete') {
      const { name } = await getFile(services.db, actor, id);
      return { text: own.confirm(name), buttons: [{ label: own.yes, command: `files delete ${id}` }] };
    }
    await deleteFile(services.db, actor, id);
    return own.removed;
  },
};

async function list(call: CommandCall, cursor: string | undefined): Promise<ChatReply> {
  const { services, actor, argument, words } = call;
  const { db, config } = services;
  const own = wordsIn(actor.language);
  const isSearch = argument !== '' && !cursor;
  const { data, next_cursor } = isSearch
    ? { data: await searchFiles(db, actor, argument, SHOWN), next_cursor: null }
    : await listFiles(db, actor, { limit: SHOWN, cursor });
  if (data.length === 0) return own.none;
  const items = data.map((file) => ({
    text: `${file.name} (${dayAndSize(file, actor)})`,
    command: `files ask ${file.id}`,
  }));
  const more = next_cursor ? { label: words.commands.more, command: `files after ${next_cursor}` } : undefined;
  const heading = isSearch
    ? own.found
    : own.heading(sizeInWords(await bytesUsed(db, actor.spaceId)), sizeInWords(config.fileQuotaBytes));
  return numbered(heading, items, own.remove, more);
}
