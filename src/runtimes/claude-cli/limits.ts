import { tellOnce } from '../../core/outbox/once.ts';
import type { Outbox } from '../../core/outbox/outbox.ts';
import { timeFor } from '../../platform/languages.ts';
import { type LimitWindow, saveWindows } from './subscription.ts';
import type { RateLimit } from './wire.ts';
import { subscriptionWordsIn } from './words.ts';

/** Used when Claude Code gives no warning of its own. */
const NEAR_LIMIT = 0.9;

/** Stores what the CLI says of the limits. Warns once in a window that it is nearly used, and once of paid extra usage. */
export async function recordLimits(outbox: Outbox, ownerId: string, info: RateLimit): Promise<void> {
  const windows = windowsOf(info);
  await saveWindows(outbox.db, ownerId, windows);
  for (const window of windows) {
    const { name, utilization, extra_usage } = window;
    const warned = name === info.rateLimitType && info.status === 'allowed_warning';
    if (extra_usage) await warnOnce(outbox, ownerId, window, 'extraUsage');
    else if (info.status !== 'rejected' && (warned || (utilization ?? 0) >= NEAR_LIMIT))
      await warnOnce(outbox, ownerId, window, 'nearLimit');
  }
}

/** The event's own fields describe the window that is nearest its limit. */
function windowsOf(info: RateLimit): LimitWindow[] {
  const { rateLimitType: nearest = 'five_hour', unifiedWindows: all = {}, resetsAt, status } = info;
  const utilization = info.utilization ?? all[nearest]?.utilization ?? (status === 'rejected' ? 1 : undefined);
  const known = { ...all, [nearest]: { utilization, resetsAt: resetsAt ?? all[nearest]?.resetsAt } };
  return Object.entries(known).flatMap(([name, window]) => {
    const reset = new Date((window?.resetsAt ?? 0) * 1000);
    if (!(reset.getTime() > Date.now())) return [];
    const extra_usage = name === nearest && info.isUsingOverage === true;
    return { name, utilization: window?.utilization ?? null, resets_at: reset.toISOString(), extra_usage };
  });
}

function warnOnce(
  outbox: Outbox,
  ownerId: string,
  { name, resets_at }: LimitWindow,
  warning: 'nearLimit' | 'extraUsage',
): Promise<void> {
  return tellOnce(outbox, ownerId, `${warning} ${name} ${resets_at}`, (words, owner) => {
    const reset = words.answers.resetsAt(timeFor(owner, new Date(resets_at)));
    const own = subscriptionWordsIn(owner.language);
    return `${own[warning](own.window(name))} ${reset}`;
  });
}
