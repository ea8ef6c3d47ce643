import { z } from 'zod';
import {
  forgetMemory,
  memoryQuery,
  memoryText,
  saveMemory,
  searchMemories,
  showMemory,
} from '../../memory/memories.ts';
import { defineTool } from '../define.ts';
import { holdsMadeUpAddress } from '../web/provenance.ts';

const SEARCH_RESULTS = 10;

export const memorySaveTool = defineTool({
  name: 'memory_save',
  description: 'Remembers one lasting fact or preference for later conversations. Write it so that it stands alone.',
  input: z.object({
    text: memoryText,
    shared: z.boolean().default(false).describe('For the whole household, if the person asks for that.'),
  }),
  effect: 'database',
  isRisky: ({ text }, context) => holdsMadeUpAddress(text, context),
  run: async ({ text, shared }, { db, actor }) => `Saved as memory ${(await saveMemory(db, actor, text, shared)).id}.`,
});

export const memorySearchTool = defineTool({
  name: 'memory_search',
  description: 'Finds saved memories by their words, best match first.',
  input: z.object({ query: memoryQuery }),
  effect: 'none',
  run: async ({ query }, { db, actor }) => {
    const memories = await searchMemories(db, actor, query, SEARCH_RESULTS);
    return memories.map((memory) => showMemory(memory, actor)).join('\n') || 'No memory matches.';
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
