import fc from 'fast-check';
import type { Update } from 'grammy/types';
import { expect, test } from 'vitest';
import { readUpdate } from '../../../src/telegram/inbound/arrival.ts';
import { BOT } from '../../support/telegram-api.ts';

const pieces = fc.constantFrom('/', 'new', 'X', '@', BOT.username, 'other_bot', ' ', '\n', '.', 'ệ', '😀');
const texts = fc.array(pieces, { minLength: 1, maxLength: 8 }).map((parts) => parts.join(''));

test('a private text is never dropped: it is a message, or a command for this bot with all its argument', () => {
  const property = fc.property(texts, fc.boolean(), (rest, slash) => {
    const text = slash ? `/${rest}` : rest;
    const message = { text, chat: { id: 1 }, from: { id: 1 } };
    const arrival = readUpdate({ update_id: 1, message } as Update, BOT);
    const [head = ''] = text.split(/\s/);
    const [name, bot = BOT.username, ...more] = head.slice(1).split('@');
    const isCommand = head.startsWith('/') && /^\w+$/.test(name) && bot === BOT.username && more.length === 0;
    const command = { kind: 'command', name: name.toLowerCase(), argument: text.slice(head.length).trim() };
    expect(arrival).toMatchObject(isCommand ? command : { kind: 'message', message });
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
