import { z } from 'zod';
import { SUSPEND } from '../../runs/tool.ts';
import { defineTool } from '../define.ts';

export const askUserTool = defineTool({
  name: 'ask_user',
  description: 'Asks the person a question that you need answered in the middle of a task, and waits for the answer.',
  input: z.object({
    question: z.string().trim().min(1).max(3000),
    choices: z
      .array(z.string().trim().min(1).max(100))
      .max(10)
      .default([])
      .describe('Up to 10 short answers to pick from.'),
  }),
  // It changes nothing, but the calls after it may depend on the answer, so it must not run beside them.
  effect: 'database',
  asks: true,
  offer: ({ unattended }) => (unattended ? 'never' : 'by_default'),
  run: async ({ question, choices }, { ask }) => {
    const answer = ask({ text: question, choices, approval: false });
    return answer === SUSPEND ? SUSPEND : `The person answered: ${answer}`;
  },
});
