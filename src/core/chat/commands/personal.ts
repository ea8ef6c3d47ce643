import { LANGUAGES, languageOf } from '../../../platform/languages.ts';
import { findTimeZone } from '../../../platform/time.ts';
import { issueSignInCode, SIGN_IN_MINUTES } from '../../accounts/codes.ts';
import { updateUser } from '../../accounts/users.ts';
import { wordsIn } from '../../words/index.ts';
import { type Command, inMenu } from './command.ts';

export const timezone: Command = {
  ...inMenu('timezone'),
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
  ...inMenu('language'),
  scope: 'private',
  async run({ services: { db }, actor, argument, words }) {
    const choices = LANGUAGES.map((tag) => ({ tag, languageName: wordsIn(tag).languageName }));
    const named = choices.find(
      ({ languageName }) => languageName.localeCompare(argument, 'en', { sensitivity: 'base' }) === 0,
    );
    const chosen = languageOf(named?.tag ?? argument);
    if (!chosen) {
      const buttons = choices.map(({ tag, languageName }) => ({ label: languageName, command: `language ${tag}` }));
      return { text: words.commands.chooseLanguage, buttons };
    }
    await updateUser(db, actor, actor.userId, { language: chosen });
    return wordsIn(chosen).commands.languageSet;
  },
};

export const consoleLink: Command = {
  ...inMenu('console'),
  scope: 'private',
  async run({ services: { db, config }, actor, words }) {
    // A browser sends no fragment, so the code reaches no proxy's log and no link preview.
    const link = `${config.publicUrl}/#code=${await issueSignInCode(db, actor)}`;
    return words.commands.consoleLink(link, SIGN_IN_MINUTES);
  },
};
