import { setTimeout as sleep } from 'node:timers/promises';
import { moveGroup } from '../../core/accounts/spaces.ts';
import type { Command } from '../../core/chat/commands/command.ts';
import { runCommand } from '../../core/chat/commands/index.ts';
import { actInChat, answerOrStart, type ChatAction } from '../../core/chat/incoming.ts';
import { cancelInChat } from '../../core/runs/queue/cancel.ts';
import { explain } from '../../core/words/index.ts';
import { throughOutage } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { addressOf, inviteLink, senderOf } from '../addresses.ts';
import type { Outbound } from '../outbound/index.ts';
import { isMessage } from './arrival.ts';
import type { DownloadContext } from './files.ts';
import { markHandled } from './inbox.ts';
import type { ArrivalBatch } from './queues.ts';
import { readMessages } from './read-message.ts';

const RETRY_PAUSES_MS = [100, 500];

export interface HandlerContext extends Omit<DownloadContext, 'signal' | 'sender'> {
  outbound: Outbound;
  commands: readonly Command[];
}

/** Acts on a batch once, or tells its sender why it failed. The batch stays in the inbox only if the node is stopping. */
export async function handle(context: HandlerContext, batch: ArrivalBatch, interrupted: AbortSignal): Promise<void> {
  const { services, stopping } = context;
  let action: ChatAction | undefined;
  for (let tries = 0; ; tries++) {
    try {
      action ??= await prepare(context, batch, interrupted);
      if (!stopping.aborted) await commit(context, batch, action);
      return;
    } catch (err) {
      if (stopping.aborted) return;
      if (err instanceof HangoError) return refuse(context, batch, err.code);
      if (tries === RETRY_PAUSES_MS.length) {
        services.log.error({ err, update_id: batch[0].id }, 'gave up on a Telegram update');
        return refuse(context, batch, 'internal_error');
      }
      await sleep(RETRY_PAUSES_MS[tries]);
    }
  }
}

/** Downloads and transcribes, which no transaction may wait for, and returns what is left to do in the database. */
async function prepare(context: HandlerContext, batch: ArrivalBatch, interrupted: AbortSignal): Promise<ChatAction> {
  const { commands, outbound } = context;
  const [head] = batch;
  if (head.kind === 'command') {
    const inviteUrl = (code: string): string => inviteLink(head.botUsername, code);
    return (chat) => runCommand(head.name, { ...chat, argument: head.argument, commands, inviteUrl });
  }
  if (head.kind !== 'message')
    return ({ services, actor, chat }) => cancelInChat(services, actor, chat, 'current').then(() => null);
  const messages = batch.filter(isMessage).map(({ message }) => message);
  const { message, notices } = await readMessages(
    { ...context, signal: interrupted, sender: senderOf(head) },
    messages,
  );
  if (interrupted.aborted) return async ({ words }) => words.answers.stopped;
  return async (chat) => {
    const run = message && (await answerOrStart(chat, message));
    if (run) chat.services.db.afterCommit(() => outbound.show(run, chat.actor, head.place));
    return notices.map((code) => explain(chat.words, code)).join('\n\n') || null;
  };
}

/** Replies with the failure `code`. If that fails too, the batch is dropped, or it would block its chat. */
async function refuse(context: HandlerContext, batch: ArrivalBatch, code: string): Promise<void> {
  try {
    await commit(context, batch, async ({ words }) => explain(words, code));
  } catch (error) {
    if (!context.stopping.aborted) await commit(context, batch, undefined);
    throw error;
  }
}

/** Marks the batch as handled and acts on it in one transaction, so that a crash neither loses nor repeats it. */
function commit({ services, bot, stopping }: HandlerContext, batch: ArrivalBatch, action?: ChatAction): Promise<void> {
  const [head] = batch;
  return throughOutage(stopping, () =>
    services.db.transaction(async (db) => {
      if (!(await markHandled(db, bot.id, batch)) || !action) return;
      if (head.kind === 'moved') await moveGroup(db, addressOf(head.place.chatId), addressOf(head.to));
      else await actInChat({ ...services, db }, senderOf(head), action);
    }),
  );
}
