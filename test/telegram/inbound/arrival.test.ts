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
    if (arrival?.kind !== 'command') return void expect(arrival).toMatchObject({ kind: 'message', message });
    const [head = ''] = text.split(/\s/);
    expect([`/${arrival.name}`, `/${arrival.name}@${BOT.username}`]).toContain(head.toLowerCase());
    expect(arrival.argument).toBe(text.slice(head.length).trim());
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
