import type { Api } from 'grammy';
import { CATALOG, type Language } from '../../core/words/index.ts';
import type { Command } from '../../core/chat/commands/command.ts';
import { menu } from '../../core/chat/commands/index.ts';
import type { Line } from './line.ts';

const MENUS: ['all_private_chats' | 'all_group_chats', Command['scope'][]][] = [
  ['all_private_chats', ['anywhere', 'private', 'admin']],
  ['all_group_chats', ['anywhere']],
];

/** English is the menu for every language that has none of its own. */
export async function registerMenus(api: Api, line: Line): Promise<void> {
  const calls = (Object.keys(CATALOG) as Language[]).flatMap((language) =>
    MENUS.map(([type, scopes]) => {
      const audience = { scope: { type }, ...(language !== 'en' && { language_code: language }) };
      return line.unpaced('message', (signal) => api.setMyCommands(menu(CATALOG[language], scopes), audience, signal));
    }),
  );
  await Promise.all(calls);
}
