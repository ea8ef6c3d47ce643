import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';

const sources = readdirSync('src', { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.ts'))
  .map((path) => ({ path, text: readFileSync(`src/${path}`, 'utf8') }));

const schema = readdirSync('migrations')
  .map((file) => readFileSync(`migrations/${file}`, 'utf8'))
  .join('\n');
const tables = schema
  .match(/(?<=^create (?:unlogged )?table )\w+/gm)!
  .filter((table) => !schema.includes(`\ndrop table ${table};`));

/** The one module that may write each table. A table that is not here belongs to one feature. */
const OWNERS = {
  'platform/db': ['leaders'],
  'core/accounts': ['tenants', 'users', 'spaces', 'api_keys', 'invites', 'sign_in_codes', 'audit_log'],
  'core/agents': ['agents'],
  'core/sessions': ['sessions', 'messages', 'session_notes'],
  'core/files': ['files', 'file_chunks', 'file_pages', 'result_pages'],
  'core/usage': ['usage_records', 'usage_days'],
  'core/outbox': ['deliveries', 'told'],
  'core/runs': ['runs', 'run_events'],
  'core/tools': ['tool_calls', 'server_consents'],
  'core/chat': ['chats'],
  'runtimes/claude-cli': ['cli_sessions', 'file_edits', 'subscriptions', 'subscription_months'],
  telegram: ['telegram_inbox', 'telegram_series'],
};

const WRITE = String.raw`\b(?:insert\s+into|update|delete\s+from|merge\s+into|truncate)\s+`;
const moduleOf = (path) => path.match(/^(?:(?:core|features|runtimes|platform)\/)?[^/]+/)[0];

function writersOf(table) {
  const writing = sources.filter(({ text }) => new RegExp(`${WRITE}${table}\\b`).test(text));
  return [...new Set(writing.map(({ path }) => moduleOf(path)))];
}

test.each(tables)('only its owner writes %s', (table) => {
  const [owner = /^features\//] = Object.entries(OWNERS).find(([, owned]) => owned.includes(table)) ?? [];
  expect(writersOf(table)).toEqual([expect.stringMatching(owner)]);
});

test('no write hides its table in a variable', () => {
  const hiding = sources.filter(({ text }) => new RegExp(`sql\`[^\`]*${WRITE}\\$\\{`).test(text));
  expect(hiding.map(({ path }) => path)).toEqual([]);
});

test('no trigger is left to write a table behind its owner', () => {
  const dropped = schema.match(/(?<=^drop function )[\w, ]+(?= cascade;)/gm)!.flatMap((names) => names.split(', '));
  const called = schema.match(/(?<=execute function )\w+/g)!;
  expect(called.filter((name) => !dropped.includes(name))).toEqual([]);
});

test('a run ends in one place', () => {
  const ending = sources.filter(({ text }) => /\bfinished_at = now\(\)/.test(text));
  expect(ending.map(({ path }) => path)).toEqual(['core/runs/queue/end.ts']);
});

test('a folder holds at most 15 files', () => {
  const folders = sources.map(({ path }) => dirname(path));
  const crowded = folders.filter((folder) => folders.filter((other) => other === folder).length > 15);
  expect([...new Set(crowded)]).toEqual([]);
});

test('the CLI runtime is named in at most 15 files outside its folder', () => {
  const naming = sources
    .filter(
      ({ path, text }) => !path.startsWith('runtimes/claude-cli/') && /claude.?(cli|code)|\bcli_[a-z]/i.test(text),
    )
    .map(({ path }) => path);
  expect(naming.length > 15 ? naming : []).toEqual([]);
});
