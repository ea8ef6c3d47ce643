import { issueSignInCode, SIGN_IN_MINUTES } from '../../accounts/sign-in.ts';
import { updateUser } from '../../accounts/users.ts';
import { findTimeZone } from '../../../platform/time.ts';
import { CATALOG, languageOf, timeFor } from '../../words/index.ts';
import { type QuotaView, quotaSeenBy, readBudget } from '../../usage/budget.ts';
import { readSubscriptionUse } from '../../../runtimes/claude-cli/subscription.ts';
import type { Command, CommandCall } from './command.ts';

function dollars(usd: number): string {
  return usd > 0 && usd < 0.01 ? '< $0.01' : `$${usd.toFixed(2)}`;
}

export const usage: Command = {
  scope: 'private',
  async run(call) {
    const { services, actor, words } = call;
    const { db, config } = services;
    const budget = await readBudget(db, actor, config.monthlyBudgetUsd);
    const { person } = budget;
    const quota = quotaSeenBy(actor, budget);
    return [
      words.commands.spent(dollars(person.spent_usd), person.limit_usd === null ? null : dollars(person.limit_usd)),
      ...householdLines(call, quota),
      words.commands.resets(quota.resets_on),
      ...(actor.userId === config.claudeCli.ownerId ? await subscriptionLines(call) : []),
    ].join('\n');
  },
};

function householdLines({ words: { commands } }: CommandCall, { state, spent_usd, limit_usd }: QuotaView): string[] {
  if (spent_usd !== undefined && limit_usd !== undefined)
    return [commands.householdSpent(dollars(spent_usd), dollars(limit_usd))];
  return { ok: [], near: [commands.householdNear], used_up: [commands.householdUsedUp] }[state];
}

async function subscriptionLines({ services, actor, words }: CommandCall): Promise<string[]> {
  const use = await readSubscriptionUse(services.db, actor.userId, new Date().toISOString().slice(0, 7));
  const { window, used, extraUsage, value } = words.subscription;
  const limits = use.windows.map(({ name, utilization, resets_at, extra_usage }) => {
    const percent = utilization === null ? null : Math.round(utilization * 100);
    const state = extra_usage ? extraUsage(window(name)) : used(window(name), percent);
    return `${state} ${words.answers.resetsAt(timeFor(actor, new Date(resets_at)))}`;
  });
  return ['', ...limits, value(dollars(use.api_equivalent_cost_usd))];
}

export const timezone: Command = {
  scope: 'private',
  async run({ services: { db }, actor, argument, words }) {
    const timeZone = argument ? findTimeZone(argument) : actor.timezone;
    if (!timeZone) return argument ? words.commands.unknownTimezone : words.joining.askTimezone;
    if (argument) await updateUser(db, actor, actor.userId, { timezone: timeZone });
    return words.commands.timezoneSet(
      timeZone,
      new Date().toLocaleTimeString('en-GB', { timeZone, timeStyle: 'short' }),
    );
  },
};

export const language: Command = {
  scope: 'private',
  async run({ services: { db }, actor, argument, words }) {
    const choices = Object.entries(CATALOG).map(([tag, { languageName }]) => ({ tag, languageName }));
    const named = choices.find(
      ({ languageName }) => languageName.localeCompare(argument, 'en', { sensitivity: 'base' }) === 0,
    );
    const chosen = languageOf(named?.tag ?? argument);
    if (!chosen) {
      const buttons = choices.map(({ tag, languageName }) => ({ label: languageName, command: `language ${tag}` }));
      return { text: words.commands.chooseLanguage, buttons };
    }
    await updateUser(db, actor, actor.userId, { language: chosen });
    return CATALOG[chosen].commands.languageSet;
  },
};

export const consoleLink: Command = {
  scope: 'private',
  async run({ services: { db, config }, actor, words }) {
    // A browser sends no fragment, so the code reaches no proxy's log and no link preview.
    const link = `${config.publicUrl}/#code=${await issueSignInCode(db, actor)}`;
    return words.commands.consoleLink(link, SIGN_IN_MINUTES);
  },
};
