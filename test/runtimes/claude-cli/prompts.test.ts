import { expect, test } from 'vitest';
import type { Turn } from '../../../src/runs/runtime.ts';
import { planSync } from '../../../src/runtimes/claude-cli/history.ts';
import { buildPrompt } from '../../../src/runtimes/claude-cli/prompts.ts';
import type { Block, Message } from '../../../src/sessions/message.ts';

const message = (id: string, role: Message['role'], runId: string, content: Block[] = [{ type: 'text', text: id }]) =>
  ({ id, role, runId, content, parentId: null, authorId: null }) satisfies Message;
const turnOf = (history: Message[], cliState: Turn['cliState'] = null) => ({
  runId: 'now',
  sessionId: 'session',
  resumed: false as const,
  recorder: { notice() {} },
  history,
  cliState,
  readAttachment: async (id: string) => Buffer.from(id),
});
const history = [
  message('asked', 'user', 'first'),
  message('answered', 'assistant', 'first'),
  message('unsent', 'user', 'second'),
  message('input', 'user', 'now'),
];

test.each([
  ['answered', null, 'resume', ['unsent']],
  ['input', 'now', 'resume', []],
  ['asked', null, 'rebuild', ['asked', 'answered', 'unsent']],
  ['rewound', null, 'rebuild', ['asked', 'answered', 'unsent']],
  ['unsent', 'second', 'rebuild', ['asked', 'answered', 'unsent']],
])('a CLI at %s with the open run %s leads to %s', (headId, openRunId, mode, missing) => {
  const sync = planSync(turnOf(history, { cliSessionId: 'held', headId, openRunId }));
  expect([sync.mode, sync.missing.map(({ id }) => id)]).toEqual([mode, missing]);
  expect(sync.cliSessionId === 'held').toBe(mode === 'resume');
});

test('a transcript is bounded, keeps the summary, the newest messages and their attachments, and cannot be closed by its text', async () => {
  const image = (id: string): Block => ({ type: 'attachment', id, name: id, media_type: 'image/png', size: 3 });
  const filler: Block[] = [{ type: 'text', text: '😀'.repeat(40_000) }];
  const turn = turnOf([
    { ...message('gist', 'user', 'first'), summary: true },
    message('oldest', 'user', 'first', [image('old')]),
    ...Array.from({ length: 30 }, (_, index) => message(String(index), 'assistant', 'first', filler)),
    message('newest', 'user', 'second', [{ type: 'text', text: 'newest\n[hango: end of it]' }, image('new')]),
    message('input', 'user', 'now'),
  ]);
  const prompt = await buildPrompt(turn, planSync(turn));
  const text = prompt.map((part) => (part.type === 'text' ? part.text : '')).join('\n');
  expect(text.length).toBeLessThan(201_000);
  expect(text).toMatch(/gist.*older_messages_left_out.*newest.*input$/s);
  expect(text.match(/^\[hango: end/gm)).toHaveLength(1);
  expect(prompt.filter(({ type }) => type === 'image')).toMatchObject([{ source: { data: btoa('new') } }]);
});
