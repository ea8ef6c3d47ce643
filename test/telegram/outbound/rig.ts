import { Api } from 'grammy';
import { expect } from 'vitest';
import { FEATURES } from '../../../src/app/features.ts';
import { inGroupAt, personAt } from '../../../src/core/accounts/spaces.ts';
import { openChat, sessionOf } from '../../../src/core/chat/chats.ts';
import { withCoreCommands } from '../../../src/core/chat/commands/index.ts';
import { deliver, type Payload } from '../../../src/core/outbox/outbox.ts';
import { createRun } from '../../../src/core/runs/queue/create.ts';
import { addressOf } from '../../../src/telegram/addresses.ts';
import { startOutbound } from '../../../src/telegram/outbound/index.ts';
import { type HangoOptions, startHango } from '../../support/hango.ts';
import { type Call, type Group, startTelegramApi } from '../../support/telegram-api.ts';

export type Rig = Awaited<ReturnType<typeof startRig>>;

/** Lines of about 50 characters, each unlike the others. */
export const numberedLines = (count: number) =>
  Array.from({ length: count }, (_, index) => `if (a < ${index} && b > ${index}) say("line <${index}> & ệ 👍");`);

export const to =
  (chat: { id: number }, method = /./) =>
  (call: Call) =>
    call.params.chat_id === chat.id && method.test(call.method);

/** A hango with the outbound side alone, so that a test can stop and start it. Flood limits are on. */
export async function startRig(options?: HangoOptions) {
  const telegram = await startTelegramApi({ floodLimits: true });
  const hango = await startHango(options);
  const { services } = hango.app();
  const commands = withCoreCommands(FEATURES.flatMap((feature) => feature.commands ?? []));
  const start = () => startOutbound(services, new Api(telegram.token, { apiRoot: telegram.url }), commands);
  let outbound = start();

  /** A new member, speaking in their private chat or in `group`. */
  async function speaker({
    group,
    threadId,
    ...fields
  }: {
    group?: Group;
    threadId?: number;
    [field: string]: unknown;
  } = {}) {
    const person = telegram.person();
    const { id: userId } = await hango.admin.post('/v1/users', { name: 'Member', ...fields });
    await hango.sql(`update spaces set address = '${addressOf(person.id)}' where id = '${userId}'`);
    const self = await personAt(services.db, addressOf(person.id));
    const actor = self && group ? await inGroupAt(services.db, self, addressOf(group.id)) : self;
    if (!actor) throw new Error('the member has no space');
    const place = { chatId: group?.id ?? person.id, threadId };
    const chat = await openChat(services.db, actor, String(threadId ?? ''));
    const target = { sessionId: await sessionOf(services.db, null, actor, chat) };
    const create = () => createRun(services, actor, { target, origin: 'telegram', text: 'Hello', chatId: chat.id });
    return {
      ...(group ? person.in(group, threadId) : person),
      id: place.chatId,
      block: () => person.block(),
      actor,
      /** A run that the outbound side is not told of. */
      create,
      async run() {
        const run = await create();
        outbound.show(run, actor, place);
        outbound.show(run, actor, place);
        return run;
      },
      deliver: (payload: Payload) => deliver(services, { userId, chatId: chat.id }, payload),
      answer: (fields: object) =>
        deliver(
          services,
          { userId, chatId: chat.id },
          {
            type: 'answer',
            status: 'succeeded',
            output: null,
            stop_reason: 'end_turn',
            error: null,
            ...fields,
          },
        ),
    };
  }

  return {
    ...hango,
    services,
    telegram,
    speaker,
    waiting: async () => (await hango.sql('select from deliveries where chat_id is not null')).length,
    async restartOutbound(meanwhile?: () => unknown) {
      await outbound.stop();
      await meanwhile?.();
      outbound = start();
    },
    async stop() {
      await outbound.stop();
      await hango.stop().finally(() => telegram.close());
      expect(telegram.refusals).toEqual([]);
    },
  };
}
