import { setTimeout as sleep } from 'node:timers/promises';
import { isInPrivate } from '../../core/accounts/actor.ts';
import { moveGroup } from '../../core/accounts/spaces.ts';
import { openChat, sessionOf } from '../../core/chat/chats.ts';
import type { Command, CommandCall, Reply } from '../../core/chat/commands/command.ts';
import { runCommand } from '../../core/chat/commands/index.ts';
import { moveHeldUpRuns, type OpenQuestion, openQuestions } from '../../core/chat/questions.ts';
import { deliver } from '../../core/outbox/outbox.ts';
import { cancelInChat } from '../../core/runs/queue/cancel.ts';
import { createRun } from '../../core/runs/queue/create.ts';
import { answerQuestion } from '../../core/runs/queue/waiting.ts';
import type { Run } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { type Db, throughOutage } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { timeOf } from '../../platform/ids.ts';
import { addressOf, inviteLink, type Place, topicOf } from '../addresses.ts';
import type { Outbound } from '../outbound/index.ts';
import { showsQuestion } from '../question.ts';
import { type Commanded, isSaid } from './arrival.ts';
import type { Fetcher } from './files.ts';
import { markHandled } from './inbox.ts';
import { type Input, readInput, withReply } from './input.ts';
import type { Batch } from './queues.ts';
import { actorAt } from './sender.ts';

const PAUSES_MS = [100, 500];

export interface Desk extends Fetcher {
  outbound: Outbound;
  commands: readonly Command[];
  stopping: AbortSignal;
}

/** The sender in their chat, inside the transaction that marks the batch as handled. */
type Visit = Omit<CommandCall, 'argument' | 'commands' | 'inviteUrl'>;
type Effect = (visit: Visit) => Promise<Reply>;

/** Ends in the batch's effect or in a plain failure, once. Only a node that stops leaves it in the inbox. */
export async function handle(desk: Desk, batch: Batch, interrupted: AbortSignal): Promise<void> {
  const { services, stopping } = desk;
  let effect: Effect | undefined;
  for (let tries = 0; ; tries++) {
    try {
      effect ??= await prepare(desk, batch, interrupted);
      if (!stopping.aborted) await settle(desk, batch, effect);
      return;
    } catch (err) {
      if (stopping.aborted) return;
      if (err instanceof HangoError) return refuse(desk, batch, err.code);
      if (tries === PAUSES_MS.length) {
        services.log.error({ err, update_id: batch[0].id }, 'gave up on a Telegram update');
        return refuse(desk, batch, 'internal_error');
      }
      await sleep(PAUSES_MS[tries]);
    }
  }
}

/** Does the network's part, which no transaction may wait for, and returns the database's. */
async function prepare(desk: Desk, batch: Batch, interrupted: AbortSignal): Promise<Effect> {
  const [head] = batch;
  if (head.kind === 'command') return (visit) => obey(desk, visit, head);
  if (head.kind !== 'message') return stopRuns;
  const messages = batch.filter(isSaid).map(({ message }) => message);
  const input = await readInput(desk, messages, interrupted);
  if (interrupted.aborted) return async ({ words }) => words.answers.stopped;
  return (visit) => ask(desk, visit, head.place, input);
}

async function obey({ commands }: Desk, visit: Visit, { name, argument, botUsername }: Commanded): Promise<Reply> {
  const { words, actor } = visit;
  if (name === 'start' && argument && isInPrivate(actor)) return words.joining.alreadyIn;
  const reply = await runCommand(name, {
    ...visit,
    argument,
    commands,
    inviteUrl: (code) => inviteLink(botUsername, code),
  });
  // In a group, an unknown command is most likely another bot's.
  if (reply === undefined) return isInPrivate(actor) ? words.commands.unknown : null;
  return reply;
}

async function stopRuns({ services, actor, chat }: Visit): Promise<Reply> {
  await cancelInChat(services, actor, chat, 'current');
  return null;
}

async function ask({ outbound }: Desk, visit: Visit, place: Place, input: Input): Promise<Reply> {
  const { services, actor, words } = visit;
  const run = input.request && (await answerOrStart(visit, input, input.request));
  if (run) services.db.afterCommit(() => outbound.show(run, actor, place));
  return input.refusals.map((code) => explain(words, code)).join('\n\n') || null;
}

/** A message that does not answer the sender's question replaces it, so that none of the message is lost. */
async function answerOrStart(visit: Visit, input: Input, request: NonNullable<Input['request']>): Promise<Run> {
  const { services, actor, chat, words } = visit;
  const sessionId = await sessionOf(services.db, services.config.ownerId, actor, chat);
  const open = await openQuestions(services.db, chat.id);
  // A message that was written before a question was shown is not its answer. If that is an approval, it waits behind it.
  const cameAfter = ({ messageNumber }: OpenQuestion): boolean => (messageNumber ?? 0) < input.messageId;
  const own = open.filter(
    (each) => each.askedId === actor.userId && (!each.question.approval || (!each.isUnsent && cameAfter(each))),
  );
  const { inReplyTo } = input;
  const meant = own
    .filter(cameAfter)
    .find(({ isLatest, question }) => (inReplyTo ? showsQuestion(inReplyTo.text, question, words) : isLatest));
  if (meant && input.isOnlyText) return answerQuestion(services, actor, meant.runId, request.text, meant.question.id);

  const run = await createRun(services, actor, {
    ...request,
    ...withReply(request, inReplyTo, timeOf(sessionId)),
    target: { sessionId },
    origin: 'telegram',
    chatId: chat.id,
    steer: own.some((question) => question.sessionId === sessionId),
  });
  if (open.some(({ askedId }) => askedId !== actor.userId)) await moveHeldUpRuns(services);
  return run;
}

/** If even that cannot be said, the batch is dropped, or it would block its chat. */
async function refuse(desk: Desk, batch: Batch, code: string): Promise<void> {
  try {
    await settle(desk, batch, async ({ words }) => explain(words, code));
  } catch (error) {
    if (!desk.stopping.aborted) await once(desk, batch, async () => {});
    throw error;
  }
}

function settle(desk: Desk, batch: Batch, effect: Effect): Promise<void> {
  const [head] = batch;
  return once(desk, batch, async (db) => {
    if (head.kind === 'moved') return moveGroup(db, addressOf(head.place.chatId), addressOf(head.to));
    const actor = await actorAt(db, head.senderId, head.place);
    if (!actor) return;
    const services: Services = { ...desk.services, db };
    const chat = await openChat(db, actor, topicOf(head.place));
    const reply = await effect({ services, actor, chat, words: wordsIn(actor.language) });
    if (reply === null) return;
    const content = typeof reply === 'string' ? { text: reply } : reply;
    await deliver(services, { userId: actor.userId, chatId: chat.id }, { type: 'text', ...content });
  });
}

function once({ services, bot, stopping }: Desk, batch: Batch, work: (tx: Db) => Promise<void>): Promise<void> {
  const ids = batch.map(({ id }) => id);
  return throughOutage(stopping, () =>
    services.db.transaction(async (tx) => {
      if (await markHandled(tx, bot.id, ids)) await work(tx);
    }),
  );
}
