import { findActor } from '../../accounts/users.ts';
import { usableAgents } from '../../agents/agents.ts';
import { cancelInChat } from '../../runs/queue/cancel.ts';
import { createCompaction, createRun } from '../../runs/queue/create.ts';
import { answerQuestion } from '../../runs/queue/waiting.ts';
import { expectRun, rewindSession } from '../../runs/session-operations.ts';
import { sessionOf, startSession } from '../chats.ts';
import { choiceLabels, openQuestions } from '../questions.ts';
import { type Command, type CommandCall, inMenu, type Reply } from './command.ts';

const MOST_BUTTONS = 30;

export const newSession: Command = {
  ...inMenu('new'),
  scope: 'anywhere',
  run: (call) => begin(call),
};

export const stop: Command = {
  ...inMenu('stop'),
  scope: 'anywhere',
  run: async (call) => ((await stopRuns(call, 'current')) > 0 ? null : call.words.commands.nothingToStop),
};

export const agent: Command = {
  ...inMenu('agent'),
  scope: 'anywhere',
  async run(call) {
    const { services, actor, chat, argument, words } = call;
    const agents = await usableAgents(services.db, services.config.ownerId, actor);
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
  const started = await startSession(services.db, services.config.ownerId, actor, chat, agentId);
  expectRun(services, actor, started.sessionId);
  await stopRuns(call, 'all');
  return words.commands.newSession(started.agent.name);
}

function stopRuns({ services, actor, chat }: CommandCall, which: 'current' | 'all'): Promise<number> {
  return cancelInChat(services, actor, chat, which);
}

function session({ services, actor, chat }: CommandCall): Promise<string> {
  return sessionOf(services.db, services.config.ownerId, actor, chat);
}

export const undo: Command = {
  ...inMenu('undo'),
  scope: 'anywhere',
  async run({ services, actor, chat, words }) {
    if (!chat.sessionId) return words.failures.nothing_to_undo;
    const { askerId } = await rewindSession(services, actor, chat.sessionId);
    const asker = askerId && askerId !== actor.userId && (await findActor(services.db, askerId));
    return asker ? words.commands.undoneFor(actor.name, asker.name) : words.commands.undone;
  },
};

export const compact: Command = {
  ...inMenu('compact'),
  scope: 'anywhere',
  async run(call) {
    await createCompaction(call.services, call.actor, await session(call), {
      origin: 'telegram',
      chatId: call.chat.id,
    });
    return null;
  },
};

export const steer: Command = {
  ...inMenu('steer'),
  scope: 'anywhere',
  async run(call) {
    const { services, actor, chat, argument: text, words } = call;
    if (!text) return words.commands.steerUsage;
    const target = { sessionId: await session(call) };
    await createRun(services, actor, { target, text, origin: 'telegram', chatId: chat.id, steer: true });
    return words.commands.steered;
  },
};

/** The press of a question's button: its id, and the index of the choice. */
export const answer: Command = {
  name: 'answer',
  scope: 'anywhere',
  async run({ services, actor, chat, argument, words }) {
    const [id, index] = argument.split(' ');
    const open = (await openQuestions(services.db, chat.id)).find(({ question }) => question.id === id);
    const choice = open?.question.choices[Number(index)];
    if (!open || choice === undefined) return words.failures.no_question;
    await answerQuestion(services, actor, open.runId, choice, id);
    return `✓ ${choiceLabels(open.question, words)[Number(index)]}`;
  },
};
