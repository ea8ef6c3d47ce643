import { usableAgents } from '../../agents/agents.ts';
import { startSession } from '../../deliveries/chats.ts';
import { cancelInChat } from '../../runs/cancel.ts';
import { expectRun } from '../../runs/session-operations.ts';
import type { Command, CommandCall, Reply } from './command.ts';

const MOST_BUTTONS = 30;

export const newSession: Command = { scope: 'anywhere', run: (call) => begin(call) };

export const stop: Command = {
  scope: 'anywhere',
  run: async (call) => ((await stopRuns(call, 'current')) > 0 ? null : call.words.commands.nothingToStop),
};

export const agent: Command = {
  scope: 'anywhere',
  async run(call) {
    const { services, actor, chat, argument, words } = call;
    const agents = await usableAgents(services.db, services.config.claudeCli.ownerId, actor);
    if (argument) {
      const chosen = agents.find(({ id, name }) => id === argument || name.toLowerCase() === argument.toLowerCase());
      return chosen ? begin(call, chosen.id) : words.commands.noSuchAgent;
    }
    const current = agents.find(({ id }) => id === chat.agent?.id) ?? agents[0];
    if (!current) return words.failures.no_agent;
    return {
      text: words.commands.chooseAgent(current.name),
      buttons: agents.slice(0, MOST_BUTTONS).map(({ id, name }) => ({ label: name, command: `agent ${id}` })),
    };
  },
};

/** What is still running is stopped, or its answer would turn up in the new conversation. */
async function begin(call: CommandCall, agentId?: string): Promise<Reply> {
  const { services, actor, chat, words } = call;
  const started = await startSession(services.db, services.config.claudeCli.ownerId, actor, chat, agentId);
  expectRun(services, actor, started.sessionId);
  await stopRuns(call, 'all');
  return words.commands.newSession(started.agent.name);
}

function stopRuns({ services, actor, chat }: CommandCall, which: 'current' | 'all'): Promise<number> {
  return cancelInChat(services, actor, chat, which);
}
