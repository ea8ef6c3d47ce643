import { z } from 'zod';
import { localTime, timeZone } from '../../platform/time.ts';
import { readResultTool } from './results.ts';
import { defineTool, type Tool } from './tool.ts';

const currentTimeTool = defineTool({
  name: 'current_time',
  description: "The date and time now, in the person's time zone or in another.",
  input: z.object({ timezone: timeZone.optional().describe('An IANA name such as Europe/Paris.') }),
  effect: 'none',
  run: async ({ timezone }, { actor }) => {
    const now = new Date();
    const zone = timezone ?? actor.timezone;
    const time = `${localTime(now, zone ?? 'UTC')}; ${now.toISOString()}`;
    return zone ? time : `${time}. The person's time zone is not known.`;
  },
});

const askUserTool = defineTool({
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
  run: async ({ question: text, choices }, { answerTo }) => {
    const question = { text, choices, approval: false };
    const answer = answerTo(question);
    return answer === undefined ? { waitsFor: { question } } : `The person answered: ${answer}`;
  },
});

/** The tools that belong to no feature. */
export const CORE_TOOLS: readonly Tool[] = [currentTimeTool, readResultTool, askUserTool];
