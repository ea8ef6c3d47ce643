import { createHash } from 'node:crypto';
import type {
  ContentBlockParam,
  MessageCreateParamsStreaming,
  TextBlockParam,
  Tool,
} from '@anthropic-ai/sdk/resources/messages';
import type { Message } from '../../../core/sessions/message.ts';
import { cleanJson } from '../../../platform/text/text.ts';
import type { ModelCall } from '../provider.ts';
import { type Entry, encodeHistory } from './anthropic-history.ts';
import { SHOW_UPDATES } from './anthropic-updates.ts';

/** What a request can leave out, and still be answered. */
export interface Omissions {
  thinking: boolean;
  /** The attachments of other runs. */
  earlierMedia: boolean;
}

export interface ApiRequest {
  body: string;
  /** For the thinking in the answer. */
  binding: string;
  /** What is left to omit. */
  holds: Omissions;
}

/** Within every current model's limit. Thinking counts towards it. */
const MAX_OUTPUT_TOKENS = 32_000;

export async function buildRequest(call: ModelCall, omit: Omissions, asksForUpdates: boolean): Promise<ApiRequest> {
  const { model, history } = call;
  const system: TextBlockParam[] = call.system.trim() ? [{ type: 'text', text: call.system }] : [];
  const tools = call.tools.map(
    ({ name, description, inputSchema }): Tool => ({ name, description, input_schema: inputSchema }),
  );
  const prompt = createHash('sha256')
    .update(JSON.stringify([model, system, tools, history[0]?.id]))
    .digest('base64url');
  // Thinking that follows an omission is valid only beside that omission, so it starts a binding of its own.
  const binding = omit.thinking ? `${prompt}:${history.at(-1)?.id}` : (latestBinding(history, prompt) ?? prompt);
  const { messages, hasEarlierMedia } = await encodeHistory(call, binding, omit.earlierMedia);

  markForCache(system.at(-1) ?? tools.at(-1), messages);
  const params: MessageCreateParamsStreaming = {
    model,
    max_tokens: MAX_OUTPUT_TOKENS,
    stream: true,
    tools: tools.length > 0 ? tools : undefined,
    system: system.length > 0 ? system : undefined,
    messages,
  };
  const holds = {
    thinking: !omit.thinking && latestBinding(history, prompt) !== undefined,
    earlierMedia: hasEarlierMedia,
  };
  return { body: cleanJson({ ...params, thinking: asksForUpdates ? SHOW_UPDATES : undefined }), binding, holds };
}

function latestBinding(history: readonly Message[], prompt: string): string | undefined {
  let latest: string | undefined;
  for (const { content } of history) {
    for (const part of content) if (part.type === 'provider' && part.binding.startsWith(prompt)) latest = part.binding;
  }
  return latest;
}

/**
 * Marks the end of what all of an agent's sessions share, of this prompt, and of the previous one: the API looks
 * back only 20 blocks for it, which a message with many calls exceeds.
 */
function markForCache(shared: TextBlockParam | Tool | undefined, messages: Entry[]): void {
  const ends = messages.filter(({ role }) => role === 'user').slice(-2);
  const blocks: (ContentBlockParam | Tool | undefined)[] = [shared, ...ends.map(({ content }) => content.at(-1))];
  for (const block of blocks) if (block) Object.assign(block, { cache_control: { type: 'ephemeral' } });
}
