import type { Feature } from '../../core/feature.ts';
import { filesCommand } from './command.ts';
import { fileReadTool } from './read-tool.ts';
import { fileRoutes } from './routes.ts';
import { fileCreateTool, fileListTool, fileSendTool } from './tools.ts';

export const files: Feature = {
  tools: ({ config }) => [fileListTool, fileReadTool, fileSendTool, fileCreateTool(config)],
  routes: fileRoutes,
  commands: [filesCommand],
};
