import { z } from 'zod';
import { childOf } from '../../core/runs/queue/children.ts';
import { SUSPEND, defineTool } from '../../core/tools/tool.ts';
import { INFLUENCED } from '../../core/sessions/provenance.ts';
import { marksFor } from '../../core/tools/own-words.ts';

const DEPTH = 2;

export const taskTool = defineTool({
  name: 'task',
  description:
    'Hands a large piece of work to a subagent with your tools, and returns its report. Several calls run side by side.',
  input: z.object({
    prompt: z.string().trim().min(1).max(100_000).describe('The whole task: it sees nothing of this conversation.'),
  }),
  // Starting the child is idempotent by itself, so calls can run side by side.
  effect: 'none',
  offer: ({ lane, onFallback, depth }) => (lane === 'main' && !onFallback && depth < DEPTH ? 'by_default' : 'never'),
  run: async ({ prompt }, context) => {
    const task = { text: prompt, marks: await marksFor(prompt, context) };
    const { status, output, error, finished_at, influenced } = await childOf(
      context,
      context.run,
      context.callKey,
      task,
    );
    if (!finished_at) return SUSPEND;
    const marks = influenced ? INFLUENCED : {};
    if (status === 'succeeded')
      return { text: output ?? 'The subagent had nothing to report.', isError: false, ...marks };
    const ending = error ? `failed: ${error.message}` : 'was cancelled.';
    return { text: `The subagent ${ending}\n${output ?? ''}`, isError: true, ...marks };
  },
});
