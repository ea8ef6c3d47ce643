import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { route } from '../../src/core/api.ts';
import { defineTool } from '../../src/core/tools/tool.ts';
import { sql } from '../../src/platform/db/database.ts';
import { startTelegramHango, type TelegramHango } from '../support/telegram.ts';

// The feature that CONTRIBUTING.md shows.
async function listBooks(db, actor) {
  const rows = await db.rows(sql`select title from books where space_id = ${actor.spaceId} order by title`);
  return rows.map(({ title }) => title);
}

const addBook = defineTool({
  name: 'book_add',
  description: 'Puts a book on the reading list.',
  input: z.object({ title: z.string().max(200) }),
  effect: 'database',
  async run({ title }, { db, actor }) {
    await db.rows(sql`insert into books (space_id, title) values (${actor.spaceId}, ${title})`);
    return 'Added.';
  },
});

const books = {
  tools: () => [addBook],
  routes(api, { db }) {
    route(api, 'GET /books', 'List your books', {
      returns: z.object({ data: z.array(z.string()) }),
      handle: async ({ actor }) => ({ data: await listBooks(db, actor) }),
    });
  },
  commands: [
    {
      name: 'books',
      scope: 'anywhere',
      describe: () => 'Your reading list',
      run: async ({ services, actor }) => (await listBooks(services.db, actor)).join('\n') || 'No books yet.',
    },
  ],
};

let hango: TelegramHango;
beforeAll(async () => {
  hango = await startTelegramHango({ features: [books] });
  await hango.sql(
    `create table books (space_id uuid not null references spaces on delete cascade, title text not null)`,
  );
});
afterAll(() => hango.stop());

test("a feature's tool, route and command work once it is listed", async () => {
  const reader = await hango.join('Reader');
  hango.model.queue({ calls: [{ name: 'book_add', input: { title: 'Emma' } }] }, 'It is on the list.');
  await reader.ask('Add Emma');
  expect((await reader.ask('/books')).text).toBe('Emma');
  expect((await reader.ask('/help')).text).toContain('/books – Your reading list');

  hango.model.queue({ calls: [{ name: 'book_add', input: { title: 'Kim' } }] }, 'Done.');
  await hango.admin.run({ agent_id: await hango.agent() });
  expect(await hango.admin.get('/v1/books')).toEqual({ data: ['Kim'] });
  expect(Object.keys((await hango.admin.get('/openapi.json')).paths)).toContain('/v1/books');
});

test('new columns on the tables around a run do not stop it', async () => {
  for (const table of ['sessions', 'agents', 'users', 'chats', 'spaces']) {
    const columns = ['kind', 'status', 'origin', 'attempt', 'usage', 'output', 'error', 'question', 'lane'];
    await hango.sql(`alter table ${table} ${columns.map((name) => `add if not exists ${name} text`).join(', ')}`);
  }
  const reader = await hango.join('Late reader');
  hango.model.queue({ calls: [{ name: 'current_time' }] }, 'Still here.');
  expect((await reader.ask('Hello')).text).toBe('Still here.');
});

test("a feature's query can use a GIN index", async () => {
  await hango.sql(`create table pages as select to_tsvector('simple', 'word' || n) as words from generate_series(1, 5000) n;
    create index pages_words on pages using gin (words); analyze pages`);
  const plan = await hango
    .app()
    .services.db.rows(sql`explain select from pages where words @@ to_tsquery('simple', ${'word7'})`);
  expect(JSON.stringify(plan)).toContain('Bitmap Index Scan on pages_words');
  expect(JSON.stringify(plan)).not.toMatch(/cost=\d{10}|Disabled/);
});
