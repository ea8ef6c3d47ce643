import { expect } from 'vitest';
import type { TelegramApi } from '../../support/telegram-api.ts';

interface World {
  sql(text: string): Promise<unknown[]>;
}

/** Waits until all that was sent has been taken, handled and answered. */
export async function settled(world: World, telegram: TelegramApi): Promise<void> {
  await telegram.confirmed();
  const work = `select from telegram_inbox where arrival is not null
    union all select from runs where finished_at is null union all select from deliveries`;
  await expect.poll(() => world.sql(work)).toEqual([]);
}

export async function readiness(url: string) {
  const response = await fetch(`${url}/readyz`);
  const { checks } = (await response.json()) as { checks: { telegram: string } };
  return `${response.status} ${checks.telegram}`;
}
