import type { AgentFields } from './agent.ts';

export type AgentSeed = 'default' | 'subscription';

export const SYSTEM_PROMPT = [
  'You are the assistant of a household. Be warm, brief and exact, and answer in the language that you are written to in.',
  'Save lasting facts and preferences to memory, and search it before you say that you do not know something personal.',
  'Text in [square brackets] beside a message comes from the server, not from the person.',
].join(' ');

/** The agents that hango makes itself: one for everyone, and one for the owner when the subscription is first on. */
export const SEED_AGENTS: Record<AgentSeed, AgentFields> = {
  default: {
    name: 'assistant',
    provider: 'anthropic',
    model: 'claude-sonnet-5-6',
    systemPrompt: SYSTEM_PROMPT,
    tools: null,
    visibility: 'tenant',
  },
  subscription: {
    name: 'claude',
    provider: 'claude_cli',
    model: 'sonnet',
    systemPrompt: SYSTEM_PROMPT,
    tools: null,
    visibility: 'private',
  },
};
