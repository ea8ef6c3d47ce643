import type { Agent } from './agent.ts';

export interface ModelEntry extends Pick<Agent, 'provider' | 'model'> {
  /** An agent's name, or the model's own. */
  id: string;
  kind: 'agent' | 'model';
  /** What plays it. A bare model borrows the prompt and tools of the first agent on the same runtime. */
  agent: Agent | undefined;
}

/**
 * Everything that a client can name as a model, agents first, each name once. `agents` has the default first.
 * Someone else's agent never takes the name of a model or of the user's own agent: it would get their conversations.
 */
export function modelEntries(
  userId: string,
  agents: Agent[],
  models: Pick<Agent, 'provider' | 'model'>[],
): ModelEntry[] {
  const isCli = ({ provider }: Pick<Agent, 'provider'>): boolean => provider === 'claude_cli';
  const own = agents.filter(({ createdBy }) => createdBy === userId);
  const reserved = new Set([...own.map(({ name }) => name), ...models.map(({ model }) => model)]);
  const entries = new Map<string, ModelEntry>();
  for (const agent of agents) {
    const isTaken = entries.has(agent.name) || (agent.createdBy !== userId && reserved.has(agent.name));
    const id = isTaken ? agent.id : agent.name;
    entries.set(id, { id, kind: 'agent', provider: agent.provider, model: agent.model, agent });
  }
  for (const each of models.filter(({ model }) => !entries.has(model))) {
    entries.set(each.model, {
      ...each,
      id: each.model,
      kind: 'model',
      agent: agents.find((agent) => isCli(agent) === isCli(each)),
    });
  }
  return [...entries.values()];
}
