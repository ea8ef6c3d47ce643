import { LANGUAGES, languageOf } from '../../../platform/languages.ts';
import { findTimeZone } from '../../../platform/time.ts';
import { issueSignInCode, SIGN_IN_MINUTES } from '../../accounts/codes.ts';
import { updateUser } from '../../accounts/users.ts';
import { wordsIn } from '../../words/index.ts';
import { type Command, coreCommand } from './command.ts';

export const timezone: Command = coreCommand('timezone', 'private', async ({ services, actor, argument, words }) => {
  const timeZone = argument ? findTimeZone(argument) : actor.timezone;
  if (!timeZone) return argument ? words.commands.unknownTimezone : words.joining.askTimezone;
  if (argument) await updateUser(services.db, actor, actor.userId, { timezone: timeZone });
  const time = new Date().toLocaleTimeString('en-GB', { timeZone, timeStyle: 'short' });
  return words.commands.timezoneSet(timeZone, time);
});

export const language: Command = coreCommand('language', 'private', async ({ services, actor, argument, words }) => {
  const choices = LANGUAGES.map((tag) => ({ tag, languageName: wordsIn(tag).languageName }));
  const named = choices.find(
    ({ languageName }) => languageName.localeCompare(argument, 'en', { sensitivity: 'base' }) === 0,
  );
  const chosen = languageOf(named?.tag ?? argument);
  if (!chosen) {
    const buttons = choices.map(({ tag, languageName }) => ({ label: languageName, command: `language ${tag}` }));
    return { text: words.commands.chooseLanguage, buttons };
  }
  await updateUser(services.db, actor, actor.userId, { language: chosen });
  return wordsIn(chosen).commands.languageSet;
});

export const consoleLink: Command = coreCommand('console', 'private', async ({ services, actor, words }) => {
  // A browser sends no fragment, so the code reaches no proxy's log and no link preview.
  const link = `${services.config.publicUrl}/#code=${await issueSignInCode(services.db, actor)}`;
  return words.commands.consoleLink(link, SIGN_IN_MINUTES);
});
