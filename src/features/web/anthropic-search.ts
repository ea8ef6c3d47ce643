import { json } from 'node:stream/consumers';
import type { Message, MessageCreateParamsNonStreaming, Usage } from '@anthropic-ai/sdk/resources/messages';
import type { ToolContext } from '../../core/tools/tool.ts';
import { budgetRefusal, readBudget } from '../../core/usage/budget.ts';
import type { Tokens } from '../../core/usage/tokens.ts';
import type { Config } from '../../platform/config/config.ts';
import { HangoError } from '../../platform/errors.ts';
import { httpClient } from '../../platform/http/client.ts';
import { anthropicAddress, postJson } from '../../platform/http/model-api.ts';
import { type Findings, reach, searchFailed } from './search-results.ts';

const MODEL = 'claude-haiku-5-5';
const USD_PER_SEARCH = 0.01;

const REQUEST: Omit<MessageCreateParamsNonStreaming, 'messages'> = {
  model: MODEL,
  max_tokens: 2048,
  system:
    'Search the web once for the query, then briefly report what the results say, with figures and dates. Add nothing of your own.',
  tools: [{ type: 'web_search_20260318', name: 'web_search', max_uses: 1, allowed_callers: ['direct'] }],
};

/** Has a small model search, at the cost of the run's creator. */
export async function searchAnthropic(
  config: Config,
  apiKey: string,
  query: string,
  context: ToolContext,
): Promise<Findings> {
  const { db, actor, signal, bill } = context;
  const refusal = budgetRefusal(await readBudget(db, actor, config.monthlyBudgetUsd));
  if (refusal) throw new HangoError(refusal.code, refusal.message);
  signal.throwIfAborted();

  const startedAt = Date.now();
  const charge = (searches: number, message?: Message): void =>
    bill({
      provider: 'anthropic',
      model: message?.model ?? MODEL,
      forTool: { requestedModel: MODEL, feeUsd: searches * USD_PER_SEARCH },
      stopReason: message?.stop_reason ?? null,
      tokens: tokensOf(message?.usage),
      startedAt,
      firstTokenAt: null,
    });
  // A search that is given up on has most likely been made, and its usage will never be known.
  const chargeFee = (): void => charge(1);
  signal.addEventListener('abort', chargeFee);
  return reach('Anthropic', signal, async () => {
    const message = await ask(config, apiKey, query, signal).finally(() =>
      signal.removeEventListener('abort', chargeFee),
    );
    charge(message.usage.server_tool_use?.web_search_requests ?? 0, message);
    return findings(message);
  });
}

async function ask(config: Config, apiKey: string, query: string, signal: AbortSignal): Promise<Message> {
  const request = JSON.stringify({ ...REQUEST, messages: [{ role: 'user', content: `Query: ${query}` }] });
  const address = anthropicAddress(config.anthropic, apiKey);
  const response = await postJson(httpClient(config.env), address, request, config.runs.silenceMs, signal);
  const { statusCode = 0 } = response;
  if (statusCode === 200) return (await json(response)) as Message;
  response.destroy();
  const remedy =
    statusCode === 429 || statusCode >= 500
      ? 'Try again later.'
      : 'The operator should check ANTHROPIC_API_KEY, its credit, ANTHROPIC_WORKSPACE_ID, and that web search is on at https://platform.claude.com.';
  throw searchFailed(`Anthropic refused the search (HTTP ${statusCode}). ${remedy}`);
}

function tokensOf(usage: Usage | undefined): Tokens {
  return {
    input: usage?.input_tokens ?? 0,
    output: usage?.output_tokens ?? 0,
    cacheRead: usage?.cache_read_input_tokens ?? 0,
    cacheWrite: usage?.cache_creation_input_tokens ?? 0,
  };
}

/** The pages' own text comes encrypted, so the model's report stands in for excerpts. */
function findings({ content }: Message): Findings {
  const first = content.findIndex((block) => block.type === 'web_search_tool_result');
  const result = content[first];
  if (result?.type !== 'web_search_tool_result') throw searchFailed('No search was made. Try other words.');
  if (!Array.isArray(result.content)) throw searchFailed(`The search failed (${result.content.error_code}).`);
  const report = content.slice(first).map((block) => (block.type === 'text' ? block.text : ''));
  const hits = result.content.map(({ title, url, page_age }) => ({ title, url, excerpt: page_age }));
  return { hits, report: report.join('') };
}
