import { z } from 'zod';
import { defineTool } from '../../src/core/tools/tool.ts';

/** Tools whose behaviour a test sets, and which note each time that they really run. */
export function probeTools() {
  const probe = {
    ran: [] as string[],
    /** What `send` and `look` do. */
    act: async (_input: { text: string }, _signal: AbortSignal): Promise<string> => 'done',
    reset() {
      probe.ran.length = 0;
      probe.act = async () => 'done';
    },
  };
  const input = z.object({ text: z.string().default('') });
  const acting = (name: string, effect: 'none' | 'outside') =>
    defineTool({
      name,
      description: `The ${name} probe.`,
      input,
      effect,
      run: (args, { signal }) => {
        probe.ran.push(`${name} ${args.text}`);
        return probe.act(args, signal);
      },
    });
  return {
    probe,
    tools: [acting('send', 'outside'), acting('look', 'none'), { ...acting('pay', 'outside'), needsApproval: true }],
  };
}

export const never = new Promise<never>(() => {});
