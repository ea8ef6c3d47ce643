import { withDatabase } from '../app/host.ts';
import { contentRule } from '../core/runs/reports/content-rule.ts';
import { readTimeline, requireRunId, type Step, type Timeline } from '../core/runs/reports/timeline.ts';
import type { Block } from '../core/sessions/message.ts';
import { promptTokens, type TokenColumns } from '../core/usage/tokens.ts';
import type { Config } from '../platform/config/config.ts';
import { openDatabase } from '../platform/db/database.ts';
import { createLog } from '../platform/telemetry/log.ts';
import { dollars, duration, oneLine, print, printableJson, table } from './support/terminal.ts';

const LONGEST_BLOCK = 200;

export async function trace(config: Config, runId: string, asJson: boolean): Promise<void> {
  requireRunId(runId);
  const log = await createLog(config.logLevel);
  const timeline = await withDatabase(config, log, async ({ url }) => {
    const db = openDatabase(url, log);
    const reading = contentRule(db, config).then((rule) => readTimeline(db, runId, rule));
    return reading.finally(() => db.close());
  });
  await print(asJson ? printableJson(timeline) : formatTimeline(timeline));
}

function formatTimeline(timeline: Timeline): string {
  const { id, status, trace_id, trace_url, attempts, crashes, usage, content, steps } = timeline;
  const start = steps[0]?.at.getTime() ?? 0;
  const apiCost = usage.api_equivalent_cost_usd;
  const summary = [
    ['Run', `${id} (${status})`],
    ['Trace', `${trace_id} ${trace_url ?? ''}`],
    ['Attempts', `${attempts}${crashes > 0 ? `, ${crashes} cut short by a crash` : ''}`],
    ['Usage', formatUsage(usage) + (apiCost === undefined ? '' : ` (${dollars(apiCost)} API-equivalent)`)],
  ];
  if (content === 'none') summary.push(['Content', 'not shown, by HANGO_TRACE_CONTENT']);
  const sinceStart = ({ at }: Step): string => `+${duration(Math.max(0, at.getTime() - start))}`;
  const rows = steps.map((step) => [sinceStart(step), stepTitle(step), stepDetail(step)]);
  return `${table(summary)}\n\n${table(rows)}`;
}

function stepTitle(step: Step): string {
  if (step.type === 'attempt') return `attempt ${step.attempt}`;
  if (step.type === 'message') return step.role;
  return step.type === 'end' ? step.status : step.type.replace('_', ' ');
}

function stepDetail(step: Step): string {
  switch (step.type) {
    case 'accepted':
      return `from ${step.origin} at ${step.at.toISOString()}`;
    case 'attempt':
      return step.queue_wait_ms === null ? '' : `after ${duration(step.queue_wait_ms)} in the queue`;
    case 'model_call':
      return `${step.model} on ${step.provider}: ${formatUsage(step)}`;
    case 'tool_call':
      return `${step.name}: ${step.status}${step.duration_ms === null ? '' : ` in ${duration(step.duration_ms)}`}`;
    case 'message':
      return step.content.map((block) => oneLine(formatBlock(block), LONGEST_BLOCK)).join(' ');
    case 'end':
      return step.error ? [step.error.code, step.error.message].filter(Boolean).join(': ') : (step.stop_reason ?? '');
  }
}

function formatUsage(usage: TokenColumns & { cost_usd: number }): string {
  const cached = usage.cache_read_input_tokens;
  return `${promptTokens(usage)} tokens in (${cached} cached), ${usage.output_tokens} out, ${dollars(usage.cost_usd)}`;
}

function formatBlock(block: Block): string {
  if (block.type === 'tool_call') return `${block.name}(${JSON.stringify(block.input)})`;
  if (block.type === 'attachment') return `[${block.name}]`;
  return 'text' in block ? block.text : '';
}
