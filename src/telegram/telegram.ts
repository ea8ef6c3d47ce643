import { setTimeout as sleep } from 'node:timers/promises';
import { issueInvite } from '../core/accounts/codes.ts';
import { adminToInvite } from '../core/accounts/spaces.ts';
import type { Command } from '../core/chat/commands/command.ts';
import type { Services } from '../core/runs/services.ts';
import type { Database } from '../platform/db/database.ts';
import { type Election, lead } from '../platform/db/leader.ts';
import { httpClient } from '../platform/http/client.ts';
import { type RunningJob, startJob } from '../platform/jobs.ts';
import { inviteLink } from './addresses.ts';
import { Bot } from './bot.ts';
import { type Inbound, startInbound } from './inbound/index.ts';
import { unwritableNotices } from './inbound/unwritable.ts';
import { startOutbound } from './outbound/index.ts';

const USERNAME_WAIT_MS = 2000;

/** The Telegram channel. Every node can make invite links, but only the elected leader polls and sends. */
export class Telegram {
  readonly #bot: Bot;
  readonly #draining = new AbortController();
  #leader: Election | undefined;
  #notices: RunningJob | undefined;
  #inbound: Inbound | undefined;

  constructor(
    private readonly services: Services & { db: Database },
    token: string,
    private readonly commands: readonly Command[],
  ) {
    const { telegram, env } = services.config;
    this.#bot = new Bot(token, telegram.apiRoot, httpClient(env), this.#draining.signal);
  }

  /** Returns at once, so that a node can start while Telegram is down. */
  start(): void {
    const { services, commands } = this;
    const bot = this.#bot;
    this.#leader = lead(services, 'telegram', () => {
      const outbound = startOutbound(services, bot.outboundApi, commands);
      const inbound = this.#draining.signal.aborted ? undefined : startInbound({ services, bot, outbound, commands });
      this.#inbound = inbound;
      return {
        stop: async (deposed) => {
          this.#inbound = undefined;
          await Promise.all([inbound?.stop(), outbound.stop(deposed)]);
        },
      };
    });
    const notices = unwritableNotices(services, bot, () => ({
      isStalled: this.#leader?.wasElected() === true && (this.#inbound?.poller.isStoring ?? true),
      held: this.#inbound?.queues.held ?? [],
    }));
    this.#notices = startJob(services, notices);
  }

  /** `ok`, or why this node gets no updates although it should. */
  health(): string {
    return this.#inbound?.poller.health ?? (this.#leader?.wasElected() === false ? 'ok' : 'connecting');
  }

  /** Null until Telegram has been reached once, since the link needs the bot's username. */
  async inviteUrl(code: string): Promise<string | null> {
    const username = await this.#username();
    return username ? inviteLink(username, code) : null;
  }

  /** A new link for the first admin, unless an admin is on Telegram. Waits until Telegram can be reached. */
  async adminLink(): Promise<string | undefined> {
    const { db } = this.services;
    while (!this.#draining.signal.aborted) {
      const admin = await adminToInvite(db);
      if (!admin) break;
      const username = await this.#username();
      if (username) return inviteLink(username, (await issueInvite(db, admin, admin.userId)).code);
      await sleep(USERNAME_WAIT_MS, undefined, { ref: false });
    }
    return undefined;
  }

  /** The first step of a shutdown: take no more updates, but go on sending. */
  async stopPolling(): Promise<void> {
    this.#draining.abort();
    await Promise.all([this.#inbound?.stop(), this.#notices?.stop()]);
  }

  async stop(): Promise<void> {
    await this.#leader?.stop();
  }

  async #username(): Promise<string | undefined> {
    const timeout = sleep(USERNAME_WAIT_MS, undefined, { ref: false });
    return (await Promise.race([this.#bot.identity().catch(() => undefined), timeout]))?.username;
  }
}
