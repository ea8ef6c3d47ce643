import type { ContentBlockParam, ToolResultBlockParam, ToolUseBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type {
  AttachmentBlock,
  Block,
  Message,
  ToolCallBlock,
  ToolResultBlock,
} from '../../../core/sessions/message.ts';
import { userContent } from '../../anthropic-content.ts';
import type { ModelCall } from '../provider.ts';
import { isCopyOfUpdate } from './anthropic-updates.ts';

export interface Entry {
  role: 'user' | 'assistant';
  content: ContentBlockParam[];
}

const LONGEST_NAME = 128;
/** 10 MB in base64. */
const LARGEST_IMAGE = 7.5 * 1024 * 1024;
/** No finished message may end on one of these. */
const UNFINISHED = ['thinking', 'redacted_thinking', 'server_tool_use'];

/**
 * Turns any history into messages that the API accepts, keeping provider blocks with `binding`. What a message
 * becomes does not depend on later turns: the cache and thinking signatures need every prefix to stay the same.
 */
export async function encodeHistory(
  { history, runId, readAttachment }: ModelCall,
  binding: string | null,
  omitEarlierMedia: boolean,
): Promise<{ messages: Entry[]; hasEarlierMedia: boolean }> {
  const messages: Entry[] = [];
  const uniqueId = createIdMaker();
  let hasEarlierMedia = false;

  const append = (role: Entry['role'], content: ContentBlockParam[]): void => {
    const last = messages.at(-1);
    if (last?.role === role) for (const part of content) last.content.push(part);
    else if (content.length > 0) messages.push({ role, content });
  };
  /** The model speaks only after a user, or to go on after a pause. */
  const giveTheFloor = (): void => {
    const last = messages.at(-1);
    if (last?.role !== 'user' && !isPaused(last?.content)) append('user', [{ type: 'text', text: '[continue]' }]);
  };
  /** Only a run's own input may be refused: older media would spoil the session for good. */
  const earlierPart = (part: Block): Block => {
    if (part.type !== 'attachment') return part;
    if (omitEarlierMedia || !isReadable(part)) return { type: 'note', text: `[file not shown: ${part.name}]` };
    hasEarlierMedia = true;
    return part;
  };

  for (const [index, message] of history.entries()) {
    if (message.role === 'user') {
      const content = message.runId === runId ? message.content : message.content.map(earlierPart);
      append('user', await userContent(content, readAttachment));
    } else if (message.role === 'assistant') {
      const { said, answers } = encodeAssistant(message, resultsAfter(history, index), binding, uniqueId);
      const goesOn = isPaused(said) && answers.length === 0 && history[index + 1]?.role !== 'user';
      while (!goesOn && UNFINISHED.includes(said.at(-1)?.type ?? '')) said.pop();
      giveTheFloor();
      append('assistant', said);
      append('user', answers);
    }
  }
  giveTheFloor();
  return { messages, hasEarlierMedia };
}

function encodeAssistant(
  { content }: Message,
  results: Map<string, ToolResultBlock>,
  binding: string | null,
  uniqueId: (id: string) => string,
): { said: ContentBlockParam[]; answers: ToolResultBlockParam[] } {
  const said: ContentBlockParam[] = [];
  const answers: ToolResultBlockParam[] = [];
  for (const [index, part] of content.entries()) {
    if (isCopyOfUpdate(content, index, binding)) continue;
    if (part.type === 'text' && part.text.trim()) said.push({ type: 'text', text: part.text });
    else if (part.type === 'provider' && part.binding === binding) said.push(part.data as ContentBlockParam);
    else if (part.type === 'tool_call') {
      const id = uniqueId(part.id);
      said.push(toolUse(id, part));
      answers.push(toolResult(id, results.get(part.id)));
    }
  }
  return { said, answers };
}

function resultsAfter(history: readonly Message[], index: number): Map<string, ToolResultBlock> {
  const results = new Map<string, ToolResultBlock>();
  for (let next = index + 1; history[next]?.role === 'tool'; next++) {
    for (const part of history[next]?.content ?? []) if (part.type === 'tool_result') results.set(part.call_id, part);
  }
  return results;
}

function toolUse(id: string, { name, input }: ToolCallBlock): ToolUseBlockParam {
  const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
  return { type: 'tool_use', id, name: identifier(name), input: isObject ? input : { input } };
}

function toolResult(id: string, result: ToolResultBlock | undefined): ToolResultBlockParam {
  const { text, is_error } = result ?? { text: 'The outcome of this call is unknown.', is_error: true };
  return { type: 'tool_result', tool_use_id: id, content: text.trim() ? text : '[no output]', is_error };
}

/** Other providers use ids that this one refuses, and repeat them. Suffixes count up, so repeats cost nothing extra. */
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

function isReadable({ media_type, size }: AttachmentBlock): boolean {
  if (media_type.startsWith('text/')) return true;
  const isImage = /^image\/(jpeg|png|gif|webp)$/.test(media_type);
  return size > 0 && (isImage ? size <= LARGEST_IMAGE : media_type === 'application/pdf');
}
