import { updateUser } from '../../accounts/users.ts';
import { findTimeZone } from '../../common/time.ts';
import { CATALOG, languageOf } from '../../deliveries/catalog/index.ts';
import { budgetResetDay, readBudget } from '../../usage/budget.ts';
import type { Command } from './command.ts';

function dollars(usd: number): string {
  return usd > 0 && usd < 0.01 ? '< $0.01' : `$${usd.toFixed(2)}`;
}

export const usage: Command = {
  scope: 'private',
  async run({ services: { db, config }, actor, words }) {
    const { person, tenant } = await readBudget(db, actor, config.monthlyBudgetUsd);
    return [
      words.commands.spent(dollars(person.spent_usd), person.limit_usd === null ? null : dollars(person.limit_usd)),
      words.commands.householdSpent(dollars(tenant.spent_usd), dollars(tenant.limit_usd)),
      words.commands.resets(budgetResetDay()),
    ].join('\n');
  },
};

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
