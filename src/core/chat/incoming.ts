// What hango does with what people send in a chat, once the channel has read it.

import type { Db } from '../../platform/db/database.ts';
import { timeOf } from '../../platform/ids.ts';
import type { Actor } from '../accounts/actor.ts';
import { inGroupAt, personAt } from '../accounts/spaces.ts';
import { deliver } from '../outbox/outbox.ts';
import { createRun, type RunRequest } from '../runs/queue/create.ts';
import { answerQuestion } from '../runs/queue/waiting.ts';
import type { Run } from '../runs/run.ts';
import type { Services } from '../runs/services.ts';
import { wordsIn } from '../words/index.ts';
import { moveBlockedRuns } from './blocked-runs.ts';
import { openChat, sessionOf } from './chats.ts';
import type { ChatContext, ChatReply } from './commands/command.ts';
import { type OpenQuestion, openQuestions, questionText } from './questions.ts';

/** Who wrote, and where. In a private chat the two addresses are the same. */
export interface Sender {
  address: string;
  chatAddress: string;
  topic: string;
}

export type ChatAction = (context: ChatContext) => Promise<ChatReply>;

/** The sender, acting in the chat's space. Undefined for a person who has been removed, or in another tenant's group. */
export async function actorFor(db: Db, sender: Sender): Promise<Actor | undefined> {
  const person = await personAt(db, sender.address);
  return person && sender.chatAddress !== sender.address ? inGroupAt(db, person, sender.chatAddress) : person;
}

/** Runs `action` and delivers its reply. Does nothing if the sender has no actor. */
export async function actInChat(services: Services, sender: Sender, action: ChatAction): Promise<void> {
  const { db } = services;
  const actor = await actorFor(db, sender);
  if (!actor) return;
  const chat = await openChat(db, actor, sender.topic);
  const reply = await action({ services, actor, chat, words: wordsIn(actor.language) });
  if (reply === null) return;
  const content = typeof reply === 'string' ? { text: reply } : reply;
  await deliver(services, { userId: actor.userId, chatId: chat.id }, { type: 'text', ...content });
}

export interface ReceivedMessage extends Pick<RunRequest, 'text' | 'files' | 'receivedAt'> {
  notes: string[];
  quotes: string[];
  /** The channel's number for it. The numbers in a chat count up, and hango's messages have them too. */
  number: number;
  /** It came with no file and no forward, and so can be the answer to a question. */
  isOnlyText: boolean;
  repliesTo: RepliedMessage | undefined;
}

export interface RepliedMessage {
  /** What the model is told of it. */
  note: string;
  author: 'sender' | 'bot' | 'other';
  sentAt: Date;
  /** Whether it is the message in which the channel showed hango's `text`, or the last of several. */
  shows(text: string): boolean;
}

/**
 * Takes a message as the answer to its sender's open question, or else starts a run with it. If a question is open and
 * the message does not answer it, the waiting run is cancelled and the message gets a run of its own.
 */
export async function answerOrStart(
  { services, actor, chat, words }: ChatContext,
  input: ReceivedMessage,
): Promise<Run> {
  const { number, isOnlyText, repliesTo, ...request } = input;
  const sessionId = await sessionOf(services.db, services.config.ownerId, actor, chat);
  const open = await openQuestions(services.db, chat.id);
  // Only the last thing that was sent has a number. A question that is still in the outbox counts as earlier too: it may
  // have been sent a moment ago, and the model gets the message either way.
  const isEarlier = ({ messageNumber }: OpenQuestion): boolean => (messageNumber ?? 0) < number;
  // A request for approval must have been seen. Until then, the message waits behind it.
  const sendersQuestions = open.filter(
    (each) => each.askedId === actor.userId && (!each.question.approval || (!each.isUnsent && isEarlier(each))),
  );
  const answered = sendersQuestions
    .filter(isEarlier)
    .find(({ isLatest, question }) => repliesTo?.shows(questionText(question, words).text) ?? isLatest);
  if (answered && isOnlyText)
    return answerQuestion(services, actor, answered.runId, request.text, answered.question.id);

  const replyField = repliesTo && needsNoMark(repliesTo, sessionId) ? 'notes' : 'quotes';
  if (repliesTo) request[replyField] = [repliesTo.note, ...request[replyField]];
  const steer = sendersQuestions.some((question) => question.sessionId === sessionId);
  const target = { sessionId };
  const run = await createRun(services, actor, { ...request, target, origin: 'telegram', chatId: chat.id, steer });
  if (open.some(({ askedId }) => askedId !== actor.userId)) await moveBlockedRuns(services);
  return run;
}

/**
 * Whether a message can be given to the model without marking it as someone else's words. The bot passes on other
 * people's words too, and the history records that only for the bot's messages in the present session.
 */
function needsNoMark({ author, sentAt }: RepliedMessage, sessionId: string): boolean {
  return author === 'sender' || (author === 'bot' && sentAt >= timeOf(sessionId));
}
