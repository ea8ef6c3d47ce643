import { findActor } from '../../accounts/users.ts';
import { sessionOf } from '../../deliveries/chats.ts';
import { createCompaction, createRun } from '../../runs/create.ts';
import { answerQuestion, openQuestions } from '../../runs/questions.ts';
import { rewindSession } from '../../runs/session-operations.ts';
import { choiceLabels } from '../question.ts';
import type { Command, CommandCall } from './command.ts';

function session({ services, actor, chat }: CommandCall): Promise<string> {
  return sessionOf(services.db, services.config.claudeCli.ownerId, actor, chat);
}

export const undo: Command = {
  scope: 'anywhere',
  async run({ services, actor, chat, words }) {
    if (!chat.sessionId) return words.failures.nothing_to_undo;
    const { askerId } = await rewindSession(services, actor, chat.sessionId);
    const asker = askerId && askerId !== actor.userId && (await findActor(services.db, askerId));
    return asker ? words.commands.undoneFor(actor.name, asker.name) : words.commands.undone;
  },
};

export const compact: Command = {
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
