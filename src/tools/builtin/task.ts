import { z } from 'zod';
import { childOf } from '../../runs/children.ts';
import { SUSPEND } from '../../runs/tool.ts';
import { defineTool } from '../define.ts';
import { madeUpAddressIn } from '../web/provenance.ts';

const DEPTH = 2;
const MADE_UP = 'Leave out of the prompt every URL that is not from the person, a search or a page, such as:';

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
    // Not an approval: a run keeps one answer, and this call is made again each time that it resumes.
    const madeUp = await madeUpAddressIn(prompt, context);
    if (madeUp) return { text: `${MADE_UP} ${madeUp}`, isError: true };
    const { status, output, error, finished_at } = await childOf(context, context.run, context.callKey, prompt);
    if (!finished_at) return SUSPEND;
    if (status === 'succeeded') return output ?? 'The subagent had nothing to report.';
    return {
      text: `The subagent ${error ? `failed: ${error.message}` : 'was cancelled.'}\n${output ?? ''}`,
      isError: true,
    };
  },
});
