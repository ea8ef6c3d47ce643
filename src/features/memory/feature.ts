import { z } from 'zod';
import { type Command, numbered } from '../../core/chat/commands/command.ts';
import type { Feature } from '../../core/feature.ts';
import { forgetMemory, listMemories, searchMemories } from './memories.ts';
import { recall } from './recall.ts';
import { memoryRoutes } from './routes.ts';
import { memoryForgetTool, memorySaveTool, memorySearchTool } from './tools.ts';
import { wordsIn } from './words.ts';

const SHOWN = 10;

/** In a group this is the group's memory, never anyone's own. */
const command: Command = {
  name: 'memory',
  describe: (language) => wordsIn(language).menu,
  scope: 'anywhere',
  async run({ services: { db }, actor, argument, words }) {
    const own = wordsIn(actor.language);
    const [verb, operand] = argument.split(' ');
    const id = z.guid().safeParse(operand).data;
    if (verb === 'forget' && id) {
      await forgetMemory(db, actor, id);
      return own.forgotten;
    }
    const searching = argument !== '' && !id;
    const { data, next_cursor } = searching
      ? { data: await searchMemories(db, actor, argument, SHOWN), next_cursor: null }
      : await listMemories(db, actor, { limit: SHOWN, cursor: id });
    if (data.length === 0) return own.none;
    const items = data.map((each) => ({
      text: `${each.shared ? '🏠 ' : ''}${each.text}`,
      command: `memory forget ${each.id}`,
    }));
    const more = next_cursor ? { label: words.commands.more, command: `memory after ${next_cursor}` } : undefined;
    return numbered(searching ? own.found : own.heading, items, own.forget, more);
  },
};

export const memory: Feature = {
  tools: () => [memorySaveTool, memorySearchTool, memoryForgetTool],
  routes: memoryRoutes,
  commands: [command],
  beforeTurn: recall,
};
