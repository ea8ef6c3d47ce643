import { withDatabase } from '../app/host.ts';
import { contentRule } from '../core/runs/reports/content-rule.ts';
import { readTimeline, requireRunId, type Step, type Timeline } from '../core/runs/reports/timeline.ts';
import type { RunUsage } from '../core/runs/run.ts';
import type { Block } from '../core/sessions/message.ts';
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
    try {
      return await readTimeline(db, runId, await contentRule(db, config));
    } finally {
      await db.close();
    }
  });
  await print(asJson ? printableJson(timeline) : report(timeline));
}

function report({ id, status, trace_id, trace_url, attempts, crashes, usage, content, steps }: Timeline): string {
  const start = steps[0]?.at.getTime() ?? 0;
  const worth = usage.api_equivalent_cost_usd;
  const summary = [
    ['Run', `${id} (${status})`],
    ['Trace', `${trace_id} ${trace_url ?? ''}`],
    ['Attempts', `${attempts}${crashes > 0 ? `, ${crashes} cut short by a crash` : ''}`],
    ['Usage', spending(usage) + (worth === undefined ? '' : ` (${dollars(worth)} API-equivalent)`)],
  ];
  if (content === 'none') summary.push(['Content', 'not shown, by HANGO_TRACE_CONTENT']);
  const rows = steps.map((step) => [`+${duration(Math.max(0, step.at.getTime() - start))}`, ...describe(step)]);
  return `${table(summary)}\n\n${table(rows)}`;
}

function describe(step: Step): [what: string, detail: string] {
  switch (step.type) {
    case 'accepted':
      return ['accepted', `from ${step.origin} at ${step.at.toISOString()}`];
    case 'attempt':
      return [
        `attempt ${step.attempt}`,
        step.queue_wait_ms === null ? '' : `after ${duration(step.queue_wait_ms)} in the queue`,
      ];
    case 'model_call':
      return ['model call', `${step.model} on ${step.provider}: ${spending(step)}`];
    case 'tool_call':
      return [
        'tool call',
        `${step.name}: ${step.status}${step.duration_ms === null ? '' : ` in ${duration(step.duration_ms)}`}`,
      ];
    case 'message':
      return [step.role, step.content.map((block) => oneLine(showBlock(block), LONGEST_BLOCK)).join(' ')];
    default:
      return [
        step.status,
        step.error ? [step.error.code, step.error.message].filter(Boolean).join(': ') : (step.stop_reason ?? ''),
      ];
  }
}

function spending(usage: Omit<RunUsage, 'cost_estimated'>): string {
  const cached = usage.cache_read_input_tokens;
  const input = usage.input_tokens + cached + usage.cache_creation_input_tokens;
  return `${input} tokens in (${cached} cached), ${usage.output_tokens} out, ${dollars(usage.cost_usd)}`;
}

function showBlock(block: Block): string {
  if (block.type === 'tool_call') return `${block.name}(${JSON.stringify(block.input)})`;
  if (block.type === 'attachment') return `[${block.name}]`;
  return 'text' in block ? block.text : '';
}
