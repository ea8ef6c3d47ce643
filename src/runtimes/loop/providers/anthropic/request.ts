import { createHash } from 'node:crypto';
import type { BetaThinkingConfigAdaptive } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { MessageCreateParamsStreaming, TextBlockParam, Tool } from '@anthropic-ai/sdk/resources/messages';
import type { Message } from '../../../../core/sessions/message.ts';
import { cleanJson } from '../../../../platform/text/text.ts';
import type { ProviderCall } from '../../provider.ts';
import { type ApiMessage, encodeHistory, type FileOmissions, filesFor } from '../history.ts';

/** What a request leaves out because the server has refused it. */
export interface AnthropicRepairs extends FileOmissions {
  /** The thinking blocks of earlier responses. */
  omitThinking?: boolean;
  /** The parameter that asks for progress updates. */
  omitUpdates?: boolean;
}

/** Within every current model's limit. Thinking counts towards it. */
const MAX_OUTPUT_TOKENS = 32_000;
const SHOW_UPDATES: BetaThinkingConfigAdaptive = { type: 'adaptive', display: 'updates' };

/**
 * The signature of a thinking block is valid only for the prompt that it was written after. `binding` names this
 * prompt, and is stored with the thinking in the response. `applicable` names the repairs that would change the body.
 */
export async function buildRequest(
  call: ProviderCall,
  repairs: AnthropicRepairs,
): Promise<{ body: string; binding: string; applicable: AnthropicRepairs }> {
  const { model, history } = call;
  const system: TextBlockParam[] = call.system.trim() ? [{ type: 'text', text: call.system }] : [];
  const tools = call.tools.map(
    ({ name, description, inputSchema }): Tool => ({ name, description, input_schema: inputSchema }),
  );
  const files = await filesFor(call, repairs);
  const prompt = createHash('sha256')
    .update(JSON.stringify([model, system, tools, history[0]?.id, ...files.leftOut]))
    .digest('base64url');
  // Leaving anything out of the history invalidates the stored thinking, so the request then starts a new binding.
  const isRewritten = repairs.omitThinking || repairs.omitPdfs || repairs.omitEarlierFiles || repairs.omitToolFiles;
  const current = isRewritten ? undefined : latestBinding(history, prompt);
  const binding = isRewritten ? `${prompt}:${history.at(-1)?.id}` : (current ?? prompt);
  const { messages, applicable } = encodeHistory(call, files, binding, repairs);

  markForCache(system.at(-1) ?? tools.at(-1), messages);
  const params: MessageCreateParamsStreaming = {
    model,
    max_tokens: MAX_OUTPUT_TOKENS,
    stream: true,
    tools: tools.length > 0 ? tools : undefined,
    system: system.length > 0 ? system : undefined,
    messages,
  };
  const body = cleanJson({ ...params, thinking: repairs.omitUpdates ? undefined : SHOW_UPDATES });
  return { body, binding, applicable: { ...applicable, omitThinking: current !== undefined, omitUpdates: true } };
}

function latestBinding(history: readonly Message[], prompt: string): string | undefined {
  const blocks = history.flatMap(({ content }) => content).filter((part) => part.type === 'provider');
  return blocks.findLast(({ binding }) => binding.startsWith(prompt))?.binding;
}

/**
 * Sets three cache breakpoints: after the part that all of an agent's sessions share, after this prompt, and after the
 * previous one. The API searches only 20 blocks back for a cached prefix, and a turn with many tool calls has more.
 */
function markForCache(shared: TextBlockParam | Tool | undefined, messages: ApiMessage[]): void {
  const ends = messages.filter(({ role }) => role === 'user').slice(-2);
  const blocks = [shared, ...ends.map(({ content }) => content.at(-1))];
  for (const block of blocks) if (block) Object.assign(block, { cache_control: { type: 'ephemeral' } });
}
