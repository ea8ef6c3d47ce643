import type { Turn } from '../../../core/runs/runtime.ts';
import type { Marks, ToolCallBlock } from '../../../core/sessions/message.ts';
import { OUTSIDE } from '../../../core/sessions/provenance.ts';
import type { Tool, ToolOutput, ToolResult } from '../../../core/tools/tool.ts';
import { HangoError } from '../../../platform/errors.ts';
import { failed } from '../failures.ts';
import { type CliEvent, type HookInput, resultsOf } from '../protocol.ts';
import type { Calls } from '../turn/calls.ts';
import type { Halt } from '../turn/control.ts';
import { type Arguments, argumentsOf } from './arguments.ts';
import { type FinishEdit, watchEdit } from './edits.ts';
import { allow, CLOSED, deny } from '../protocol.ts';
import { SideUsage } from './side-usage.ts';
import { Subagents } from './subagents.ts';
import { NATIVE_TOOLS, type NativeTool, neutralName } from './tools.ts';

const UNGATED = new HangoError(
  'cli_ungated',
  "Claude Code ran one of its own tools without asking hango. Check that no managed setting turns its hooks off, or empty the agent's native_tools.",
);

/** A call that Claude Code has been allowed to run. */
interface Admitted {
  call: ToolCallBlock;
  finishEdit: FinishEdit | undefined;
  diff?: string | undefined;
  /** Hands the result to the tool chain. */
  finish(result: ToolOutput): void;
}

/**
 * Puts Claude Code's own tools behind hango's tool chain. The CLI asks before each call, and is told to go ahead only
 * from the chain's innermost step, which then waits for the result in the CLI's stream.
 */
export class Gate {
  readonly usage: SideUsage;
  readonly #subagents: Subagents;
  readonly #admitted = new Map<string, Admitted>();
  /** The native calls in the stream. None may succeed without being admitted. */
  readonly #announced = new Set<string>();
  readonly #asked = new Set<string>();
  /** By path: settles when the edits so far are over. Parallel subagents may go for the same file. */
  readonly #editing = new Map<unknown, Promise<unknown>>();

  constructor(
    private readonly turn: Turn,
    private readonly workspace: string,
    private readonly calls: Calls,
    private readonly halt: Halt,
  ) {
    this.usage = new SideUsage(turn.recorder);
    this.#subagents = new Subagents(turn.recorder, calls);
  }

  /** The reply to one of the CLI's hooks. */
  async hook({ hook_event_name, tool_name, tool_use_id }: HookInput): Promise<object> {
    if (hook_event_name === 'PreToolUse') return this.#decide(neutralName(tool_name), tool_use_id);
    const admitted = this.#admitted.get(tool_use_id);
    // The CLI waits, so nothing else has touched the file yet.
    if (admitted?.finishEdit) admitted.diff = await this.halt.whileBusy(admitted.finishEdit());
    return {};
  }

  event(event: CliEvent): void {
    if (event.type === 'task') return this.#subagents.task(event.task);
    const inner = event.type === 'subagent' ? event.event : event;
    if (inner.type === 'user') for (const [id, result] of resultsOf(inner)) this.#result(id, result);
    if (inner.type !== 'assistant') return;
    for (const part of inner.message.content)
      if (part.type === 'tool_use' && this.#granted(neutralName(part.name))) this.#announced.add(part.id);
    if (event.type === 'subagent') this.#subagents.said(event.parentId, inner);
  }

  #granted(name: string): NativeTool | undefined {
    return this.turn.agent.subscription?.nativeTools.includes(name) ? NATIVE_TOOLS.get(name) : undefined;
  }

  async #decide(name: string, callId: string): Promise<object> {
    if (this.#asked.has(callId)) return CLOSED;
    this.#asked.add(callId);
    const native = this.#granted(name);
    const call = await this.calls.onRecord(callId);
    if (!native || call?.name !== name || this.halt.outcome) return CLOSED;
    return new Promise((reply) => {
      const outcome = this.turn.tools.call(call, this.#toolFor(call, native, reply));
      // A subagent ends only after its own calls, so a pause cannot wait for it.
      this.calls.track(outcome, native.kind !== 'subagent');
      // These replies count only if the call was not let through.
      outcome.then(
        (result) => {
          if (result === 'suspended') return this.calls.pause().then(() => reply(CLOSED));
          this.turn.recorder.toolResult(call, result);
          return reply(deny(result.text));
        },
        () => reply(CLOSED),
      );
    });
  }

  #toolFor(call: ToolCallBlock, native: NativeTool, reply: (decision: object) => void): Tool<Arguments> {
    const harmless = native.kind === 'read' || native.kind === 'subagent';
    const asks = !harmless && this.turn.agent.subscription?.permissions !== 'allow';
    return {
      name: call.name,
      description: '',
      input: argumentsOf(native, this.workspace),
      effect: harmless ? 'none' : 'outside',
      native: true,
      needsApproval: asks,
      discloses: ({ url }, context) => {
        // A command can send anything anywhere.
        if (native.kind === 'command') return { words: [String((call.input as Arguments).command)] };
        return call.name === 'web_fetch' ? context.disclosedByOpening(String(url)) : undefined;
      },
      run: (input, context) => {
        const admit = (finishEdit?: FinishEdit): Promise<ToolOutput> =>
          new Promise((finish) => {
            if (this.halt.outcome) return finish({ text: 'The turn ended before this call ran.', isError: true });
            this.#admitted.set(call.id, { call, finishEdit, finish });
            reply(allow(input));
          });
        if (native.kind !== 'edit') return admit();
        const path = String(input[native.pathField ?? '']);
        const origin = { path, messageId: this.#askingMessage(), callId: this.#subagents.rootOf(call.id) };
        const edited = Promise.allSettled([this.#editing.get(path)]).then(async () =>
          admit(await watchEdit(context, this.workspace, origin)),
        );
        this.#editing.set(path, edited);
        return edited;
      },
    };
  }

  #askingMessage(): string {
    return this.turn.history.findLast(({ role }) => role === 'assistant')?.id ?? '';
  }

  #marksOfResult(name: string): Marks {
    const kind = NATIVE_TOOLS.get(name)?.kind;
    if (kind === 'network') return OUTSIDE;
    // An owner who lets commands run unasked trusts the workspace. Otherwise every command but the first would ask.
    const isTrusted = this.turn.agent.subscription?.permissions === 'allow' && this.#granted('bash');
    // The model may have written the file itself, so no address in it counts as given.
    return (kind === 'read' || kind === 'command') && !isTrusted ? { ...OUTSIDE, addresses: [] } : {};
  }

  /** The result is recorded at once: the model's next message may come before the chain has stored it. */
  #result(callId: string, streamed: Omit<ToolResult, 'files'>): void {
    const admitted = this.#admitted.get(callId);
    const result = { ...streamed, diff: admitted?.diff, ...(admitted && this.#marksOfResult(admitted.call.name)) };
    this.#subagents.result(callId, result);
    if (admitted) {
      this.turn.recorder.toolResult(admitted.call, result);
      admitted.finish(result);
    } else if (this.#announced.has(callId) && !result.isError) this.halt.with(failed(UNGATED));
  }
}
