import { z } from 'zod';
import { truncate } from '../../common/text.ts';
import { forgetMemory, listMemories, searchMemories } from '../../memory/memories.ts';
import type { Command } from './command.ts';

const SHOWN = 10;
const SHOWN_LENGTH = 300;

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
    const lines = data.map(
      ({ text }, index) => `${index + 1}. ${truncate(text, SHOWN_LENGTH)}${text.length > SHOWN_LENGTH ? '…' : ''}`,
    );
    const buttons = data.map((each, index) => ({
      label: words.commands.forget(index + 1),
      command: `memory forget ${each.id}`,
    }));
    if (next_cursor) buttons.push({ label: words.commands.more, command: `memory after ${next_cursor}` });
    return { text: [searching ? words.commands.memoriesFound : words.commands.memories, ...lines].join('\n'), buttons };
  },
};
