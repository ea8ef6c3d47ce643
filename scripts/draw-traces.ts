// Plays one task on both runtimes, and draws the spans that hango exports for docs/learning.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '../test/support/client.ts';
import { MODELS } from '../test/support/hango.ts';
import { type ExportedSpan, spanTree, startReceiver } from '../test/support/otlp.ts';
import { runScript } from '../test/support/run-script.ts';
import { type ModelRequest, type Reply, startScriptedModel } from '../test/support/scripted-model.ts';
import { printedKey, privateInstall, startServer } from '../test/support/server-process.ts';

const PICTURE = new URL('../docs/learning/two-traces.svg', import.meta.url);
const TASK = 'Remember that the spare key is under the blue pot.';
const MODEL = { firstTokenMs: 250, restMs: 200 };
const [WIDTH, MARGIN, ROW, PANEL_HEAD] = [980, 28, 28, 62];
const BARS = { left: 262, width: 392 };
const NOTES_LEFT = 738;
const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --rule: #dde2e8; --span: #8c96a3; --agent: #8250df;
    --process: #c2570c; --generation: #0969da; --tool: #1a7f37;
    font: 13px -apple-system, "Segoe UI", Helvetica, Arial, "DejaVu Sans", sans-serif }
  @media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9ba5b0; --rule: #2b323b;
    --span: #6e7885; --agent: #ab7df8; --process: #f0883e; --generation: #4493f8; --tool: #3fb950 } }
  text { fill: var(--ink) } line { stroke: var(--rule) } .paper { fill: var(--paper); stroke: var(--rule) }
  .title { font-size: 17px; font-weight: 600 } .heading { font-size: 14px; font-weight: 600 }
  .faint { fill: var(--faint); font-size: 11.5px } .tick { text-anchor: middle } .waiting { opacity: .4 }
  .span { fill: var(--span) } .agent { fill: var(--agent) } .process { fill: var(--process) }
  .generation { fill: var(--generation) } .tool { fill: var(--tool) }`;

interface Panel {
  heading: string;
  spans: ExportedSpan[];
}

async function reply({ toolResults, toolNames }: ModelRequest): Promise<Reply> {
  await sleep(MODEL.firstTokenMs);
  const hold = sleep(MODEL.restMs);
  if (toolResults.length > 0) return { text: ['Saved: ', 'it is under the blue pot.'], hold };
  const name = toolNames.find((offered) => offered.endsWith('memory_save')) ?? 'memory_save';
  return { text: 'One moment.', calls: [{ name, input: { text: 'The spare key is under the blue pot.' } }], hold };
}

async function record(): Promise<[loop: ExportedSpan[], cli: ExportedSpan[]]> {
  const [model, langfuse] = await Promise.all([startScriptedModel(reply), startReceiver()]);
  const server = await startServer({ ...privateInstall(model.url).env, ...langfuse.langfuseEnv });
  const admin = createClient(() => server.url, await printedKey(server));
  async function play(provider: keyof typeof MODELS): Promise<ExportedSpan[]> {
    const agent = await admin.post('/v1/agents', { name: 'helper', provider, model: MODELS[provider] });
    const run = await admin.run({ agent_id: agent.id, input: TASK });
    if (run.status !== 'succeeded') throw new Error(`The run on ${provider} failed: ${JSON.stringify(run.error)}`);
    return langfuse.trace(run);
  }
  // A server's first run also loads code.
  await play('anthropic');
  return [await play('anthropic'), await play('claude_cli')];
}

function text(x: number, y: number, style: string, words: string): string {
  const escaped = words.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x.toFixed(1)}" y="${y}" class="${style}">${escaped}</text>`;
}

function bar(from: number, to: number, y: number, style: string): string {
  const width = Math.max(2, to - from).toFixed(1);
  return `<rect x="${from.toFixed(1)}" y="${y - 11}" width="${width}" height="14" rx="2" class="${style}"/>`;
}

/** What else the span holds. */
function noteOn({ attributes }: ExportedSpan): string {
  const mode = attributes['hango.claudecli.session_mode'];
  if (mode) return `${mode} session, ${attributes['hango.claudecli.warm'] ? 'warm' : 'cold'} process`;
  const sides = ['input', 'output'].filter((side) => `langfuse.observation.${side}` in attributes);
  const content = sides.length === 1 ? `${sides[0]} only` : sides.join(', ');
  const cost = attributes['langfuse.observation.cost_details'];
  if (!cost) return content;
  return `${content} · ${attributes['gen_ai.usage.input_tokens']} in · $${Number(JSON.parse(cost).total.toFixed(4))}`;
}

function drawPanel({ heading, spans }: Panel, top: number, scaleMs: number): string[] {
  const rows = spanTree(spans);
  const x = (time: number): number => BARS.left + ((time - rows[0].start) / scaleMs) * BARS.width;
  const stepMs = Math.ceil(scaleMs / 1250) * 250;
  const grid = Array.from({ length: Math.floor(scaleMs / stepMs) + 1 }, (_, index) => {
    const at = Math.round(x(rows[0].start + index * stepMs));
    const line = `<line x1="${at}" x2="${at}" y1="${top + 38}" y2="${top + PANEL_HEAD + rows.length * ROW - 16}"/>`;
    return line + text(at, top + 30, 'faint tick', `${(index * stepMs) / 1000} s`);
  });
  const bars = rows.map((span, index) => {
    const y = top + PANEL_HEAD + index * ROW;
    const kind =
      span.name === 'claudecli.process' ? 'process' : (span.attributes['langfuse.observation.type'] ?? 'span');
    const firstToken = span.attributes['langfuse.observation.completion_start_time'];
    return [
      text(MARGIN + span.depth * 14, y, 'name', span.name),
      firstToken ? bar(x(span.start), x(span.end), y, `${kind} waiting`) : '',
      bar(x(firstToken ? Date.parse(JSON.parse(firstToken)) : span.start), x(span.end), y, kind),
      text(x(span.end) + 8, y, 'faint', `${Math.round(span.end - span.start)} ms`),
      text(NOTES_LEFT, y, 'faint', noteOn(span)),
    ].join('');
  });
  const rule = `<line x1="${MARGIN}" x2="${WIDTH - MARGIN}" y1="${top}" y2="${top}"/>`;
  return [rule, text(MARGIN, top + 30, 'heading', heading), ...grid, ...bars];
}

function draw(panels: Panel[], caption: string): string {
  const scaleMs = Math.max(...panels.flatMap(({ spans }) => spans.map(({ end }) => end - spans[0].start)));
  const parts = [text(MARGIN, 38, 'title', `“${TASK}”`), text(MARGIN, 60, 'faint', caption)];
  let top = 78;
  for (const panel of panels) {
    parts.push(...drawPanel(panel, top, scaleMs));
    top += PANEL_HEAD + panel.spans.length * ROW;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${top}" role="img">`,
    `<title>The traces of one task on both runtimes</title><style>${STYLE}</style>`,
    `<rect x=".5" y=".5" width="${WIDTH - 1}" height="${top - 1}" rx="10" class="paper"/>`,
    ...parts,
    '</svg>\n',
  ].join('\n');
}

await runScript(async () => {
  const [loop, cli] = await record();
  const version = cli.find(({ name }) => name === 'claudecli.process')?.attributes['hango.claudecli.version'];
  const panels = [
    { heading: 'anthropic: the loop', spans: loop },
    { heading: 'claude_cli: Claude Code', spans: cli },
  ];
  const caption = `Exported spans. Claude Code ${version}. The model is scripted: ${MODEL.firstTokenMs} ms to its first token (pale), then ${MODEL.restMs} ms of output.`;
  writeFileSync(PICTURE, draw(panels, caption));
  console.log(`Drew ${PICTURE.pathname}`);
});
