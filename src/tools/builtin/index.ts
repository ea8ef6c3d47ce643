import type { Tool } from '../../runs/tool.ts';
import { webFetchTool } from '../web/fetch-tool.ts';
import { webSearchTool } from '../web/search-tool.ts';
import { askUserTool } from './ask-user.ts';
import { currentTimeTool } from './current-time.ts';
import { memoryForgetTool, memorySaveTool, memorySearchTool } from './memory.ts';
import { listPeersTool, messagePeerTool } from './peers.ts';
import { readResultTool } from './read-result.ts';
import { reminderCancelTool, reminderCreateTool, reminderListTool } from './reminders.ts';
import { taskTool } from './task.ts';

/** In the order in which models see them. Changing it empties every prompt cache. */
export const BUILTIN_TOOLS: readonly Tool[] = [
  currentTimeTool,
  readResultTool,
  memorySaveTool,
  memorySearchTool,
  memoryForgetTool,
  reminderCreateTool,
  reminderListTool,
  reminderCancelTool,
  askUserTool,
  listPeersTool,
  messagePeerTool,
  taskTool,
  webFetchTool,
  webSearchTool,
];
