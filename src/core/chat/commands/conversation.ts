import { findActor } from '../../accounts/users.ts';
import { usableAgents } from '../../agents/agents.ts';
import { cancelInChat } from '../../runs/queue/cancel.ts';
import { createCompaction, createRun } from '../../runs/queue/create.ts';
import { answerQuestion } from '../../runs/queue/waiting.ts';
import { expectRun, rewindSession } from '../../runs/session-operations.ts';
import { sessionOf, startSession } from '../chats.ts';
import { choiceLabels, openQuestions } from '../questions.ts';
import { type ChatReply, type Command, type CommandCall, coreCommand } from './command.ts';

const MOST_BUTTONS = 30;

export const newSession: Command = coreCommand('new', 'anywhere', startOver);

export const stop: Command = coreCommand('stop', 'anywhere', async ({ services, actor, chat, words }) => {
  const stopped = await cancelInChat(services, actor, chat, 'current');
  return stopped > 0 ? null : words.commands.nothingToStop;
});

export const agent: Command = coreCommand('agent', 'anywhere', async (call) => {
  const { services, actor, chat, argument, words } = call;
  const agents = await usableAgents(services.db, services.config.ownerId, actor);
  if (argument) {
    const chosen = agents.find(({ id, name }) => id === argument || name.toLowerCase() === argument.toLowerCase());
    return chosen ? startOver(call, chosen.id) : words.commands.noSuchAgent;
  }
  const current = agents.find(({ id }) => id === chat.agent?.id) ?? agents[0];
  if (!current) return words.failures.no_agent;
  return {
    text: words.commands.chooseAgent(current.name),
    buttons: agents.slice(0, MOST_BUTTONS).map(({ id, name }) => ({ label: name, command: `agent ${id}` })),
  };
});

/** Starts a new session. What is still running is stopped, or its answer would turn up in the new conversation. */
async function startOver({ services, actor, chat, words }: CommandCall, agentId?: string): Promise<ChatReply> {
  const started = await startSession(services.db, services.config.ownerId, actor, chat, agentId);
  expectRun(services, actor, started.sessionId);
  await cancelInChat(services, actor, chat, 'all');
  return words.commands.newSession(started.agent.name);
}

export const undo: Command = coreCommand('undo', 'anywhere', async ({ services, actor, chat, words }) => {
  if (!chat.sessionId) return words.failures.nothing_to_undo;
  const { askerId } = await rewindSession(services, actor, chat.sessionId);
  const asker = askerId && askerId !== actor.userId && (await findActor(services.db, askerId));
  return asker ? words.commands.undoneFor(actor.name, asker.name) : words.commands.undone;
});

export const compact: Command = coreCommand('compact', 'anywhere', async ({ services, actor, chat }) => {
  const sessionId = await sessionOf(services.db, services.config.ownerId, actor, chat);
  await createCompaction(services, actor, sessionId, { origin: 'telegram', chatId: chat.id });
  return null;
});

export const steer: Command = coreCommand('steer', 'anywhere', async ({ services, actor, chat, argument, words }) => {
  if (!argument) return words.commands.steerUsage;
  const target = { sessionId: await sessionOf(services.db, services.config.ownerId, actor, chat) };
  await createRun(services, actor, { target, text: argument, origin: 'telegram', chatId: chat.id, steer: true });
  return words.commands.steered;
});

/** What a question's buttons send. The argument is the question's id and the index of the choice. */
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
