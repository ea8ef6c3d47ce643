import type { User } from 'grammy/types';
import type { Client } from './client.ts';
import { type HangoOptions, startHango } from './hango.ts';
import { startTelegramApi, type TelegramApi } from './telegram-api.ts';

export type TelegramHango = Awaited<ReturnType<typeof startTelegramHango>>;

/** A new Telegram account that has joined as `userId` and read its welcome. Works with a server process too. */
export async function joinTelegram(telegram: TelegramApi, admin: Client, userId: string, account: Partial<User> = {}) {
  const { code } = await admin.post(`/v1/users/${userId}/invites`);
  const person = telegram.person(account.first_name, account);
  const welcome = await person.ask(`/start ${code}`);
  return { ...person, userId, welcome };
}

/** A whole hango whose bot talks to the stand-in. Stopping it fails if Telegram refused a call as invalid. */
export async function startTelegramHango(options: HangoOptions & { floodLimits?: boolean } = {}) {
  const telegram = await startTelegramApi(options);
  const hango = await startHango({ ...options, env: { ...telegram.env, ...options.env } });
  return {
    ...hango,
    telegram,
    joinAdmin: (account?: Partial<User>) =>
      joinTelegram(telegram, hango.admin, hango.ownerId, { first_name: 'Admin', ...account }),
    /** A new member, with the `fields` of POST /v1/users, in their private chat. */
    async join(name = 'Member', fields: object = {}, account?: Partial<User>) {
      const { id } = await hango.admin.post('/v1/users', { name, ...fields });
      return joinTelegram(telegram, hango.admin, id, { first_name: name, ...account });
    },
    async stop(): Promise<void> {
      await hango.stop().finally(() => telegram.close());
      if (telegram.refusals.length > 0) throw new Error(`Telegram refused:\n${telegram.refusals.join('\n')}`);
    },
  };
}
