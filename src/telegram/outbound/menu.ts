import type { Api } from 'grammy';
import type { Command } from '../../core/chat/commands/command.ts';
import { menu } from '../../core/chat/commands/index.ts';
import { LANGUAGES } from '../../platform/languages.ts';
import type { Line } from './line.ts';

const MENUS: ['all_private_chats' | 'all_group_chats', Command['scope'][]][] = [
  ['all_private_chats', ['anywhere', 'private', 'admin']],
  ['all_group_chats', ['anywhere']],
];

/** English is the menu for every language that has none of its own. */
export async function registerMenus(api: Api, line: Line, commands: readonly Command[]): Promise<void> {
  const calls = LANGUAGES.flatMap((language) =>
    MENUS.map(([type, scopes]) => {
      const audience = { scope: { type }, ...(language !== 'en' && { language_code: language }) };
      return line.unpaced('message', (signal) => api.setMyCommands(menu(commands, language, scopes), audience, signal));
    }),
  );
  await Promise.all(calls);
}
