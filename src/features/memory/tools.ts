import { z } from 'zod';
import { isInPrivate } from '../../core/accounts/actor.ts';
import { defineTool } from '../../core/tools/tool.ts';
import { forgetMemory, memoryQuery, memoryText, saveMemory, searchMemories, showMemories } from './memories.ts';
import { wordsIn } from './words.ts';

const SEARCH_RESULTS = 10;

export const memorySaveTool = defineTool({
  name: 'memory_save',
  description: 'Remembers one lasting fact or preference for later conversations. Write it so that it stands alone.',
  input: z.object({
    text: memoryText,
    shared: z.boolean().default(false).describe('For the whole household, if the person asks for that.'),
  }),
  effect: 'database',
  discloses: ({ text, shared }, { actor }) =>
    shared && isInPrivate(actor) ? { words: [text], summary: wordsIn(actor.language).share(text) } : undefined,
  run: async ({ text, shared }, { db, actor, marksFor, sendReceipt }) => {
    // Shared words that someone else could have chosen have been approved by now.
    const { id } = await saveMemory(db, actor, text, { shared, marks: shared ? {} : await marksFor(text) });
    if (shared) await sendReceipt(wordsIn(actor.language).shared, text);
    return { text: `Saved as memory ${id}.`, shows: [id] };
  },
});

export const memorySearchTool = defineTool({
  name: 'memory_search',
  description: 'Finds saved memories by their words, best match first.',
  input: z.object({ query: memoryQuery }),
  effect: 'none',
  run: async ({ query }, { db, actor }) => {
    const memories = await searchMemories(db, actor, query, SEARCH_RESULTS);
    return memories.length > 0 ? showMemories(memories, actor) : 'No memory matches.';
  },
});

export const memoryForgetTool = defineTool({
  name: 'memory_forget',
  description: 'Deletes a memory that is wrong or no longer wanted.',
  input: z.object({ id: z.guid().describe('As memory_search gives it.') }),
  effect: 'database',
  run: async ({ id }, { db, actor }) => {
    await forgetMemory(db, actor, id);
    return 'Forgotten.';
  },
});
