import { setTimeout as sleep } from 'node:timers/promises';
import { issueInvite } from '../core/accounts/codes.ts';
import { adminToInvite } from '../core/accounts/spaces.ts';
import type { Command } from '../core/chat/commands/command.ts';
import type { Services } from '../core/runs/services.ts';
import type { Database } from '../platform/db/database.ts';
import { type Election, lead } from '../platform/db/leader.ts';
import { httpClient } from '../platform/http/client.ts';
import type { RunningJob } from '../platform/jobs.ts';
import { inviteLink } from './addresses.ts';
import { Bot } from './bot.ts';
import { type Inbound, startInbound } from './inbound/index.ts';
import { startUnwritableNotices } from './inbound/unwritable.ts';
import { startOutbound } from './outbound/index.ts';

const PATIENCE_MS = 2000;

/** The Telegram edge. Every node makes links; only the one that leads polls and sends. */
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

  /** Waits for nothing, so that Telegram's being down holds up no start. */
  start(): void {
    this.#leader = lead(this.services, 'telegram', () => {
      const outbound = startOutbound(this.services, this.#bot.api, this.commands);
      const inbound = this.#draining.signal.aborted
        ? undefined
        : startInbound(this.services, this.#bot, outbound, this.commands);
      this.#inbound = inbound;
      return {
        stop: async (deposed) => {
          this.#inbound = undefined;
          await Promise.all([inbound?.stop(), outbound.stop(deposed)]);
        },
      };
    });
    this.#notices = startUnwritableNotices(this.services, this.#bot, this.#draining.signal, {
      isStalled: () => this.#leader?.wasElected() === true && (this.#inbound?.isStoring() ?? true),
      held: () => this.#inbound?.held() ?? [],
    });
  }

  /** `ok`, or why this node hears nothing although it should. */
  health(): string {
    return this.#inbound?.health() ?? (this.#leader?.wasElected() === false ? 'ok' : 'connecting');
  }

  /** Null as long as Telegram has never told the bot's name. */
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
      await sleep(PATIENCE_MS, undefined, { ref: false });
    }
    return undefined;
  }

  /** The first step of a drain: take nothing more in, but go on sending. */
  async stopPolling(): Promise<void> {
    this.#draining.abort();
    await Promise.all([this.#inbound?.stop(), this.#notices?.stop()]);
  }

  async stop(): Promise<void> {
    await this.#leader?.stop();
  }

  #username(): Promise<string | undefined> {
    return Promise.race([this.#bot.username().catch(() => undefined), sleep(PATIENCE_MS, undefined, { ref: false })]);
  }
}
