import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import fc from 'fast-check';
import { onTestFinished } from 'vitest';
import { viewFiles } from '../../../support/files.ts';

export const text = (value) => ({ type: 'text', text: value });
export const message = (role, content, runId = 'earlier') => ({ id: randomUUID(), runId, role, content });
export const file = (media_type, size = 1) => ({
  type: 'attachment',
  id: String(size),
  name: 'a file',
  media_type,
  size,
});
export const delta = (fields, finish_reason = null) => ({ choices: [{ delta: fields, finish_reason }] });
export const error = (status, said, code = null) => ({ status, error: { type: 'error', message: said, code } });
export const STOP = delta({}, 'stop');

export function modelCall(history = [message('user', [text('hi')])], fields = {}) {
  return {
    runId: 'this',
    model: 'gpt-test',
    system: 'Be brief.',
    tools: [{ name: 'look', description: 'Looks.', inputSchema: { type: 'object' }, readOnly: true }],
    history,
    signal: new AbortController().signal,
    viewFiles,
    onText: () => {},
    ...fields,
  };
}

/** The base URL of a server that lives for one test. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

export const words = fc.oneof(fc.constantFrom('', ' \n', '\ud83d', 'ệ\0', '\\ud83d'), fc.string({ unit: 'binary' }));

/** Histories in any order, with odd ids, unanswered calls and another provider's thinking. `own` are more blocks for answers. */
export function anyHistory(...own) {
  const id = fc.constantFrom('a', 'a', 'call_1', '', 'fn.look:0', 'x'.repeat(50), 'x'.repeat(51), 'ệ'.repeat(200));
  const typed = (type, fields) => fc.record({ type: fc.constant(type), ...fields });
  const said = typed('text', { text: words });
  const attachment = fc
    .tuple(fc.constantFrom('image/png', 'image/heic', 'application/pdf', 'audio/ogg', 'text/plain'), fc.nat(2))
    .map(([type, size]) => file(type, size));
  const foreign = fc.constant({
    type: 'provider',
    provider: 'anthropic',
    binding: '',
    data: text('private thought'),
  });
  const call = typed('tool_call', { id, name: fc.oneof(id, words), input: fc.jsonValue({ maxDepth: 1 }) });
  const files = fc.array(attachment, { maxLength: 2 });
  const result = typed('tool_result', { call_id: id, name: id, text: words, is_error: fc.boolean(), files });
  const some = (...blocks) => fc.array(fc.oneof(...blocks), { maxLength: 4 });
  const entry = fc.oneof(
    some(said, typed('note', { text: words }), attachment).map((content) => message('user', content)),
    some(said, call, foreign, ...own).map((content) => message('assistant', content)),
    result.map((block) => message('tool', [block])),
  );
  return fc.array(entry);
}
