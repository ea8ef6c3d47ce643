import type { Attributes } from '@opentelemetry/api';
import { newId } from '../../../platform/ids.ts';
import type { Span } from '../../../platform/telemetry/span.ts';
import { clean, cleanValue } from '../../../platform/text/text.ts';
import { isInPrivate } from '../../accounts/actor.ts';
import type { AuditEntry } from '../../accounts/audit.ts';
import { hasOthersInstructions, SUBSCRIPTION } from '../../agents/agent.ts';
import { type Block, callsOf, type Message, openCalls, type ToolCallBlock, textOf } from '../../sessions/message.ts';
import { holdsOthersWords, INFLUENCED, marksOf } from '../../sessions/provenance.ts';
import type { ClosedCall, ToolResult } from '../../tools/tool.ts';
import { type Prices, roundUsd } from '../../usage/prices.ts';
import { tokenColumns } from '../../usage/tokens.ts';
import type { Claim } from '../queue/claim.ts';
import type { PendingQuestion } from '../queue/waiting.ts';
import type { RunUsage } from '../run.ts';
import type { CommitHook, Generation, Recorder } from '../runtime.ts';
import type { Activity } from '../stream/events.ts';
import type { AttemptTrace } from './attempt-trace.ts';
import type { Ending, Progress } from './commit.ts';
import type { Journal } from './journal.ts';
import { RUN_ENDED, resultData } from './tool-calls.ts';
import { mustWithdraw, withdrawal } from './withdrawal.ts';

/** Keeps an attempt's history, output and usage, and hands each change to the journal. */
export class RunRecorder implements Recorder {
  #iterations: number;
  /** Whether the last thing recorded is a whole answer. */
  hasFinalAnswer = false;
  /** Whether some of the conversation has left the model's prompt without a summary. */
  hasCutHistory = false;
  /** The first question that a call has asked in this attempt. The person gets it when the attempt ends. */
  question: Omit<PendingQuestion, 'id' | 'expires_at'> | undefined;
  /** The runs that suspended calls are waiting for. */
  readonly awaitedRuns: string[] = [];
  /** Whether anyone but hango and the run's creator has had a say in the prompt. It never goes back to false. */
  #influenced: boolean;
  #baseId: string | null;
  #output: string | null;
  #usage: RunUsage;
  #unfinished = '';
  #summarised: Message[] = [];
  readonly #commitHooks: CommitHook[] = [];

  constructor(
    private readonly claim: Claim,
    readonly history: Message[],
    private readonly journal: Journal,
    private readonly prices: Prices,
    readonly trace: AttemptTrace,
  ) {
    this.#iterations = claim.iterations;
    this.#baseId = claim.baseId;
    this.#output = claim.output;
    this.#usage = claim.usage;
    this.#influenced = claim.influenced || this.#isInfluencedBy(history);
  }

  /** Whether someone else could have steered a call. Only what the model had read when it made the call counts. */
  wasInfluenced(callId: string): boolean {
    const asking = this.history.findLastIndex(({ role }) => role === 'assistant');
    const isRecorded = callsOf(this.history[asking]?.content ?? []).some(({ id }) => id === callId);
    return this.#influenced && (!isRecorded || this.#isInfluencedBy(this.history.slice(0, asking + 1)));
  }

  /** Puts the run's inputs in the history, unless an earlier attempt has. `leftOpen` answers the calls of the run before. */
  begin(leftOpen: ClosedCall[]): void {
    if (this.claim.attempt > 1) this.resetText();
    if (this.history.at(-1)?.runId === this.claim.id) return;
    for (const { call, result } of leftOpen) this.#appendResult(call, result, { runId: this.history.at(-1)?.runId });
    for (const { content, ...note } of this.claim.notes ?? []) this.#append('user', content, { ...note, runId: null });
    this.#baseId = this.history.at(-1)?.id ?? null;
    for (const { id, authorId, content } of this.claim.inputs) this.#append('user', content, { id, authorId });
  }

  text(delta: string): void {
    if (!delta) return;
    this.hasFinalAnswer = false;
    this.#unfinished += delta;
    this.journal.report(delta);
  }

  resetText(): void {
    this.#unfinished = '';
    this.journal.report({ type: 'text-reset', data: {} });
  }

  notice(code: string, message: string): void {
    this.hasCutHistory ||= code === 'history_cut';
    this.journal.report({ type: 'notice', data: { code, message } });
  }

  activity(activity: Activity): void {
    this.journal.reportOnceStored(activity);
  }

  generation(generation: Generation): void {
    this.#bill(generation);
    if (!generation.content) return;
    const content = cleanValue(generation.content);
    this.#iterations += 1;
    const { input, output, cacheRead, cacheWrite } = generation.tokens;
    // The subscription's count includes a prompt of its own, and says nothing of what the loop would send.
    this.#appendAnswer(
      content,
      generation.provider === SUBSCRIPTION ? null : Math.min(2e9, input + output + cacheRead + cacheWrite),
    );
    const calls = callsOf(content);
    for (const { id, name, input } of calls)
      this.journal.reportOnceStored({ type: 'tool-call', data: { id, name, input } });
    // The final answer waits for the commit that ends the run. Stored alone, a crash would have it given again.
    this.hasFinalAnswer = calls.length === 0 && generation.stopReason === 'end_turn';
    if (calls.length === 0) this.journal.cancelTimer();
  }

  failedCall(startedAt: number, errorCode: string): void {
    this.trace.failedCall(startedAt, errorCode);
  }

  toolResult(call: ToolCallBlock, result: ToolResult): void {
    // A subagent's results join no history, but they reach the model through its report.
    if (result.provenance) this.#influenced = true;
    if (!openCalls(this.history).some((open) => open.id === clean(call.id))) return;
    // After an interruption, a repeated call gets the old result, but the file has been sent only once.
    const newlySent = result.sent && !this.#hasReported(result.sent.id) ? result.sent : undefined;
    this.#appendResult(call, { ...result, sent: newlySent });
    this.journal.reportOnceStored({ type: 'tool-result', data: resultData(call, result) });
    if (newlySent) this.journal.reportOnceStored({ type: 'file', data: newlySent });
  }

  summary(content: Block[]): void {
    // In a group, the next run may be someone else's, and to them this summary holds another person's words.
    const marks = this.#influenced || !isInPrivate(this.claim.actor) ? INFLUENCED : {};
    // The blocks after the first restate the request, and keep their own provenance.
    const marked = content.map((part, index) => (index === 0 ? { ...part, ...marks } : part));
    this.#append('user', cleanValue(marked), { summary: true });
    this.#summarised = this.#summarised.concat(this.history.splice(0, this.history.length - 1));
  }

  /** The ending of an attempt that is suspended. Clients hear of its question with that commit. */
  suspend(timeoutMs: number): Ending {
    if (!this.question) {
      if (this.awaitedRuns.length === 0)
        throw new Error('the runtime suspended a turn in which no tool waits for anything');
      return { status: 'waiting', wait: { runIds: this.awaitedRuns } };
    }
    const question = { ...this.question, id: newId(), expires_at: new Date(Date.now() + timeoutMs).toISOString() };
    const { fingerprint: _, ...data } = question;
    this.journal.reportOnceStored({ type: 'question', data });
    return { status: 'waiting', wait: { question } };
  }

  audit(entry: Omit<AuditEntry, 'run_id'>): void {
    this.journal.add('audit', { ...entry, run_id: this.claim.id });
  }

  commit(): Promise<void> {
    return this.journal.commit();
  }

  openSpan(name: string, attributes: Attributes): Span {
    this.trace.current = this.trace.current.child(name, attributes);
    return this.trace.current;
  }

  onCommit(write: CommitHook): void {
    this.#commitHooks.push(write);
  }

  subscriptionUsage(numTurns: number, apiEquivalentCostUsd: number): void {
    const { num_turns = 0, api_equivalent_cost_usd = 0 } = this.#usage;
    this.#usage = {
      ...this.#usage,
      num_turns: num_turns + numTurns,
      api_equivalent_cost_usd: roundUsd(api_equivalent_cost_usd + apiEquivalentCostUsd),
    };
  }

  /** Leaves a history that the next run can go on from: what was said is kept, and every call has a result. */
  closeHistory(ending: Ending): void {
    for (const call of openCalls(this.history)) this.toolResult(call, RUN_ENDED);
    if (this.#unfinished.trim()) this.#appendAnswer([{ type: 'text', text: clean(this.#unfinished) }]);
    if (!mustWithdraw(ending)) return;
    const { headId, notes } = withdrawal(this.claim, ending, [...this.#summarised, ...this.history], this.#baseId);
    for (const note of notes) this.journal.add('messages', note);
    this.#baseId = headId;
  }

  progress(ending: Ending | undefined): Progress {
    const isWithdrawn = mustWithdraw(ending);
    const headId = isWithdrawn ? this.#baseId : (this.history.at(-1)?.id ?? null);
    const run = !ending ? 'running' : 'stopReason' in ending ? 'ended' : 'attempt_over';
    return {
      baseId: this.#baseId,
      position: { headId, run: isWithdrawn ? 'withdrawn' : run },
      hooks: [...this.#commitHooks],
      iterations: this.#iterations,
      usage: this.#usage,
      output: this.#output,
      influenced: this.#influenced,
    };
  }

  #hasReported(fileId: string): boolean {
    const blocks = this.history.flatMap(({ runId, content }) => (runId === this.claim.id ? content : []));
    return blocks.some((part) => part.type === 'tool_result' && part.sent?.id === fileId);
  }

  #bill(generation: Generation): void {
    const { provider, model, tokens, forTool } = generation;
    const requested_model = forTool?.requestedModel ?? this.claim.agent.model;
    const cost =
      provider === SUBSCRIPTION ? { usd: 0, estimated: false } : this.prices.costOf([model, requested_model], tokens);
    if (forTool) cost.usd = roundUsd(cost.usd + forTool.feeUsd);
    const counts = tokenColumns(tokens);
    const usage = { ...this.#usage };
    for (const column of Object.keys(counts) as (keyof typeof counts)[]) usage[column] += counts[column];
    this.#usage = {
      ...usage,
      cost_usd: roundUsd(usage.cost_usd + cost.usd),
      cost_estimated: usage.cost_estimated || cost.estimated,
    };
    this.journal.add('usage', {
      id: newId(),
      run_id: this.claim.id,
      provider,
      model,
      requested_model,
      ...counts,
      cost_usd: cost.usd,
      estimated: cost.estimated,
    });
    this.trace.generation(generation, cost, this.history);
  }

  #appendAnswer(content: Block[], contextTokens: number | null = null): void {
    const text = textOf(content);
    if (text.trim()) this.#output = this.#output ? `${this.#output}\n\n${text}` : text;
    this.#unfinished = '';
    const marked = this.#influenced ? content.map((part) => ({ ...part, ...INFLUENCED })) : content;
    this.#append('assistant', marked, { contextTokens });
  }

  #appendResult(call: ToolCallBlock, result: ToolResult, fields?: Partial<Message>): void {
    const { id, ...data } = resultData(call, result);
    const { files, sent } = result;
    this.#append(
      'tool',
      [cleanValue({ type: 'tool_result', call_id: id, ...data, files, sent, ...marksOf(result) })],
      fields,
    );
  }

  #append(role: Message['role'], content: Block[], fields: Partial<Message> = {}): void {
    const parentId = this.history.at(-1)?.id ?? null;
    const message = { id: newId(), parentId, runId: this.claim.id, role, authorId: null, content, ...fields };
    this.history.push(message);
    this.#influenced ||= this.#isInfluencedBy([message]);
    this.journal.add('messages', message);
  }

  #isInfluencedBy(messages: readonly Message[]): boolean {
    const { agent, actor } = this.claim;
    return hasOthersInstructions(agent, actor.userId) || messages.some((each) => holdsOthersWords(each, actor.userId));
  }
}
