import type { StreamEvent } from '../test/support/client.ts';
import { seeded } from './random.ts';

export const PEOPLE = 6;
const CLI_EVERY = 20;

export interface Step {
  name: string;
  tool: 'write_row' | 'write_file';
}

/** One message, the tool calls that answer it, and what its client saw. */
export interface Job {
  number: number;
  steps: Step[];
  runId?: string;
  events: StreamEvent[];
}

export interface Conversation {
  /** Person 0 owns the subscription. */
  person: number;
  provider: 'anthropic' | 'claude_cli';
  jobs: Job[];
}

export function planConversations(seed: number, runs: number): Conversation[] {
  const random = seeded(seed, 'jobs');
  const conversations: Conversation[] = [];
  for (let planned = 0; planned < runs; ) {
    const length = Math.min(random.between(2, 6), runs - planned);
    const jobs = Array.from({ length }, (): Job => {
      const number = planned++;
      const tools = Array<Step['tool']>(random.between(1, 2)).fill('write_row');
      if (random.chance(0.5)) tools.push('write_file');
      return { number, steps: tools.map((tool, index) => ({ name: `${number}.${index}`, tool })), events: [] };
    });
    const onCli = conversations.length % CLI_EVERY === 0;
    conversations.push({
      person: onCli ? 0 : random.between(0, PEOPLE - 1),
      provider: onCli ? 'claude_cli' : 'anthropic',
      jobs,
    });
  }
  return conversations;
}

export const requestOf = ({ number }: Job): string => `Do job ${number}.`;
export const answerOf = ({ number }: Job): string => `Job ${number} is finished.`;
/** How hango tells the model of an outside effect whose outcome was lost. */
export const OUTCOME_LOST = 'may or may not have taken effect';
