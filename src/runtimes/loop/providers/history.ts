import type { ContentBlockParam, ToolResultBlockParam, ToolUseBlockParam } from '@anthropic-ai/sdk/resources/messages';
import { z } from 'zod';
import type { FilePart, FileViews } from '../../../core/files/view.ts';
import type {
  AttachmentBlock,
  Block,
  Message,
  ToolCallBlock,
  ToolResultBlock,
} from '../../../core/sessions/message.ts';
import { type UserBlock, userContent } from '../../anthropic-content.ts';
import type { ProviderCall } from '../provider.ts';

// Every provider starts from the history in the form of Anthropic's Messages API. That API has the strictest rules
// for the order of messages and the pairing of tool calls, so the others need only translate the result.

export interface ApiMessage {
  role: 'user' | 'assistant';
  content: ContentBlockParam[];
}

/** What a request leaves out of its files, after the server has refused it. */
export interface FileOmissions {
  omitImages?: boolean;
  /** Their pages stand in for them. */
  omitPdfs?: boolean;
  /** The files of earlier runs. One that the server refuses would otherwise fail every later run of the session. */
  omitEarlierFiles?: boolean;
  /** The files that tools have returned in this run. Unlike their own attachments, the person cannot change these. */
  omitToolFiles?: boolean;
}

const LONGEST_NAME = 128;
/** The API refuses a finished assistant message that ends with one of these blocks. */
const UNFINISHED = ['thinking', 'redacted_thinking', 'server_tool_use'];
const NO_RESULT = { text: 'The outcome of this call is unknown.', is_error: true, files: [] };

export function filesFor({ history, viewFiles }: ProviderCall, { omitPdfs }: FileOmissions): Promise<FileViews> {
  return viewFiles(history, { withoutPdfs: omitPdfs });
}

/**
 * Turns any history into messages that the API accepts. Of the provider blocks, it keeps those with this `binding`.
 * A message's encoding does not depend on later turns, because the prompt cache and thinking signatures need every
 * prefix to stay the same. `applicable` names the further omissions that would change the messages.
 */
export function encodeHistory(
  { history, runId }: ProviderCall,
  files: FileViews,
  binding: string | null,
  omissions: FileOmissions,
): { messages: ApiMessage[]; applicable: FileOmissions } {
  const messages: ApiMessage[] = [];
  const applicable: FileOmissions = {};
  const uniqueId = createIdMaker();

  const append = (role: ApiMessage['role'], content: ContentBlockParam[]): void => {
    const last = messages.at(-1);
    if (last?.role === role) for (const part of content) last.content.push(part);
    else if (content.length > 0) messages.push({ role, content });
  };
  /** An assistant message must follow a user message, unless it continues one that stopped with `pause_turn`. */
  const ensureUserTurn = (): void => {
    const last = messages.at(-1);
    if (last?.role !== 'user' && !isPaused(last?.content)) append('user', [{ type: 'text', text: '[continue]' }]);
  };
  const partsOf = (file: AttachmentBlock, byOrigin: keyof FileOmissions | undefined): FilePart[] => {
    const left = (what: string): FilePart => ({ type: 'text', text: `[${what}: ${JSON.stringify(file.name)}]` });
    if (byOrigin && omissions[byOrigin]) return [left('file not shown')];
    if (byOrigin) applicable[byOrigin] = true;
    return files.partsOf(file).map((part) => {
      if (part.type === 'picture' && omissions.omitImages)
        return left('picture not shown, since this model cannot see it');
      if (part.type !== 'text') applicable[part.type === 'pdf' ? 'omitPdfs' : 'omitImages'] = true;
      return part;
    });
  };

  for (const [index, { role, content, runId: madeBy }] of history.entries()) {
    const earlier = madeBy === runId ? undefined : 'omitEarlierFiles';
    if (role === 'user')
      append(
        'user',
        userContent(content, (file) => partsOf(file, earlier)),
      );
    if (role !== 'assistant') continue;
    const stored = resultsAfter(history, index);
    const blocks: ContentBlockParam[] = [];
    const results: ToolResultBlockParam[] = [];
    for (const [at, part] of content.entries()) {
      if (isCopyOfUpdate(content, at, binding)) continue;
      if (part.type === 'text' && part.text.trim()) blocks.push({ type: 'text', text: part.text });
      else if (part.type === 'provider' && part.binding === binding) blocks.push(part.data as ContentBlockParam);
      else if (part.type === 'tool_call') {
        const id = uniqueId(part.id);
        const { text, is_error, files: returned = [] } = stored.get(part.id) ?? NO_RESULT;
        const shown = userContent(returned, (file) => partsOf(file, earlier ?? 'omitToolFiles'));
        blocks.push(toolUse(id, part));
        results.push(toolResult(id, text, is_error, shown));
      }
    }
    const isContinued = isPaused(blocks) && results.length === 0 && history[index + 1]?.role !== 'user';
    while (!isContinued && UNFINISHED.includes(blocks.at(-1)?.type ?? '')) blocks.pop();
    ensureUserTurn();
    append('assistant', blocks);
    append('user', results);
  }
  ensureUserTurn();
  return { messages, applicable };
}

function resultsAfter(history: readonly Message[], index: number): Map<string, ToolResultBlock> {
  const results = new Map<string, ToolResultBlock>();
  for (let next = index + 1; history[next]?.role === 'tool'; next++) {
    for (const part of history[next]?.content ?? []) if (part.type === 'tool_result') results.set(part.call_id, part);
  }
  return results;
}

const thinkingBlock = z.object({ type: z.literal('thinking'), thinking: z.string() });

/**
 * A progress update is stored twice before its tool call: as the signed thinking block, and as a text block for people
 * and for other models. Returns whether the block at `index` is that copy, which must not be sent beside the original.
 */
function isCopyOfUpdate(content: readonly Block[], index: number, binding: string | null): boolean {
  const [before, part, after] = [content[index - 1], content[index], content[index + 1]];
  if (before?.type !== 'provider' || part?.type !== 'text' || after?.type !== 'tool_call') return false;
  return before.binding === binding && thinkingBlock.safeParse(before.data).data?.thinking.trim() === part.text;
}

function toolUse(id: string, { name, input }: ToolCallBlock): ToolUseBlockParam {
  const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
  return { type: 'tool_use', id, name: identifier(name), input: isObject ? input : { input } };
}

function toolResult(id: string, output: string, is_error: boolean, files: UserBlock[]): ToolResultBlockParam {
  const text = output.trim() ? output : '[no output]';
  if (files.length === 0) return { type: 'tool_result', tool_use_id: id, content: text, is_error };
  // The API takes only text in a result that has `is_error`, so a result with files says in words that it failed.
  const content: UserBlock[] = [{ type: 'text', text: is_error ? `Error: ${text}` : text }, ...files];
  return { type: 'tool_result', tool_use_id: id, content, is_error: false };
}

/** Makes call ids valid and unique. Other providers repeat theirs, and use characters that this API refuses. */
function createIdMaker(): (id: string) => string {
  const taken = new Set<string>();
  let suffix = 0;
  return (wanted) => {
    let id = identifier(wanted);
    while (taken.has(id)) id = `call_${++suffix}`;
    taken.add(id);
    return id;
  };
}

function identifier(text: string): string {
  return text.slice(0, LONGEST_NAME).replace(/[^\w-]/g, '_') || '_';
}

function isPaused(content: ContentBlockParam[] | undefined): boolean {
  return content?.at(-1)?.type === 'server_tool_use';
}
