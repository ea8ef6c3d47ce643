import { z } from 'zod';
import { forgetMemory, listMemories, searchMemories } from './memories.ts';
import { type Command, numbered } from '../../core/chat/commands/command.ts';

const SHOWN = 10;

/** In a group this is the group's memory, never anyone's own. */
export const memory: Command = {
  scope: 'anywhere',
  async run({ services: { db }, actor, argument, words }) {
    const [verb, operand] = argument.split(' ');
    const id = z.guid().safeParse(operand).data;
    if (verb === 'forget' && id) {
      await forgetMemory(db, actor, id);
      return words.commands.forgotten;
    }
    const searching = argument !== '' && !id;
    const { data, next_cursor } = searching
      ? { data: await searchMemories(db, actor, argument, SHOWN), next_cursor: null }
      : await listMemories(db, actor, { limit: SHOWN, cursor: id });
    if (data.length === 0) return words.commands.noMemories;
    const items = data.map((each) => ({
      text: `${each.shared ? '🏠 ' : ''}${each.text}`,
      command: `memory forget ${each.id}`,
    }));
    const more = next_cursor ? { label: words.commands.more, command: `memory after ${next_cursor}` } : undefined;
    return numbered(
      searching ? words.commands.memoriesFound : words.commands.memories,
      items,
      words.commands.forget,
      more,
    );
  },
};
