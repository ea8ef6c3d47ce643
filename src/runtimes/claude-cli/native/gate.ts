import type { Turn } from '../../../core/runs/runtime.ts';
import type { Marks, ToolCallBlock } from '../../../core/sessions/message.ts';
import { OUTSIDE } from '../../../core/sessions/provenance.ts';
import { errorResult, type Tool, type ToolOutput, type ToolResult } from '../../../core/tools/tool.ts';
import { HangoError } from '../../../platform/errors.ts';
import { type CliEvent, type HookInput, hookReply, NOT_ALLOWED, resultsOf } from '../protocol.ts';
import type { CallTracker } from '../turn/calls.ts';
import type { TurnControl } from '../turn/control.ts';
import { argumentsOf, type NativeInput } from './arguments.ts';
import { beginEdit, type FinishEdit } from './edits.ts';
import { Subagents } from './subagents.ts';
import { NATIVE_TOOLS, type NativeTool, neutralName } from './tools.ts';

const RAN_UNCHECKED = new HangoError(
  'cli_ungated',
  "Claude Code ran one of its own tools without asking hango. Check that no managed setting turns its hooks off, or empty the agent's native_tools.",
);

/** A call that Claude Code has been allowed to run. */
interface AllowedCall {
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
  readonly #subagents: Subagents;
  readonly #allowed = new Map<string, AllowedCall>();
  /** The native calls seen in the stream. If one succeeds without having been allowed, the turn fails. */
  readonly #announced = new Set<string>();
  /** The calls that the CLI has asked about. Each is decided on once. */
  readonly #asked = new Set<string>();
  /** By path: settles when that file's edits so far are over. Parallel subagents must edit one file in turn. */
  readonly #editing = new Map<string, Promise<unknown>>();

  constructor(
    private readonly turn: Turn,
    private readonly workspace: string,
    private readonly calls: CallTracker,
    private readonly control: TurnControl,
  ) {
    this.#subagents = new Subagents(turn.recorder, calls);
  }

  /** The reply to one of the CLI's hooks. */
  async hook({ hook_event_name, tool_name, tool_use_id }: HookInput): Promise<object> {
    if (hook_event_name === 'PreToolUse') return this.#decide(neutralName(tool_name), tool_use_id);
    const allowed = this.#allowed.get(tool_use_id);
    // This is the hook after a call. The CLI waits for the reply, so nothing else has touched the file yet.
    if (allowed?.finishEdit) allowed.diff = await this.control.whileBusy(allowed.finishEdit());
    return {};
  }

  event(event: CliEvent): void {
    if (event.type === 'task') return this.#subagents.task(event.task);
    const inner = event.type === 'subagent' ? event.event : event;
    if (inner.type === 'user') for (const [id, result] of resultsOf(inner)) this.#result(id, result);
    if (inner.type !== 'assistant') return;
    for (const part of inner.message.content)
      if (part.type === 'tool_use' && this.#granted(neutralName(part.name))) this.#announced.add(part.id);
    if (event.type === 'subagent') this.#subagents.assistantMessage(event.parentId, inner);
  }

  #granted(name: string): NativeTool | undefined {
    return this.turn.agent.subscription?.nativeTools.includes(name) ? NATIVE_TOOLS.get(name) : undefined;
  }

  async #decide(name: string, callId: string): Promise<object> {
    if (this.#asked.has(callId)) return NOT_ALLOWED;
    this.#asked.add(callId);
    const native = this.#granted(name);
    const call = await this.calls.whenRecorded(callId);
    if (!native || call?.name !== name || this.control.outcome) return NOT_ALLOWED;
    return new Promise((reply) => {
      const outcome = this.turn.tools.call(call, this.#toolFor(call, native, reply));
      // A subagent ends only after its own calls, so a pause cannot wait for it.
      this.calls.trackNative(outcome, native.kind !== 'subagent');
      // If the call was allowed, the hook has its reply already, and these further ones are ignored.
      outcome.then(
        (result) => {
          if (result === 'suspended') return this.calls.pause().then(() => reply(NOT_ALLOWED));
          this.turn.recorder.toolResult(call, result);
          return reply(hookReply({ permissionDecisionReason: result.text }));
        },
        () => reply(NOT_ALLOWED),
      );
    });
  }

  #toolFor(call: ToolCallBlock, native: NativeTool, reply: (decision: object) => void): Tool<NativeInput> {
    const harmless = native.kind === 'read' || native.kind === 'subagent';
    const needsApproval = !harmless && this.turn.agent.subscription?.permissions !== 'allow';
    return {
      name: call.name,
      description: '',
      input: argumentsOf(native, this.workspace),
      effect: harmless ? 'none' : 'outside',
      native: true,
      needsApproval,
      discloses: ({ url }, context) => {
        // A command can send anything anywhere.
        if (native.kind === 'command') return { words: [String((call.input as NativeInput).command)] };
        return call.name === 'web_fetch' ? context.disclosedByOpening(String(url)) : undefined;
      },
      run: (input, context) => {
        const allow = (finishEdit?: FinishEdit): Promise<ToolOutput> =>
          new Promise((finish) => {
            if (this.control.outcome) return finish(errorResult('The turn ended before this call ran.'));
            this.#allowed.set(call.id, { call, finishEdit, finish });
            reply(hookReply({ updatedInput: input }));
          });
        if (native.kind !== 'edit') return allow();
        const path = String(input[native.pathField ?? '']);
        const messageId = this.turn.history.findLast(({ role }) => role === 'assistant')?.id ?? '';
        const origin = { path, messageId, callId: this.#subagents.rootOf(call.id) };
        const edited = Promise.allSettled([this.#editing.get(path)]).then(async () =>
          allow(await beginEdit(context, this.workspace, origin)),
        );
        this.#editing.set(path, edited);
        return edited;
      },
    };
  }

  #marksOfResult(name: string): Marks {
    const kind = NATIVE_TOOLS.get(name)?.kind;
    if (kind === 'network') return OUTSIDE;
    // An owner who lets commands run unasked trusts the workspace. If their output counted as outside text, every
    // command after the first would need approval.
    const isTrusted = this.turn.agent.subscription?.permissions === 'allow' && this.#granted('bash');
    // The model may have written the file itself, so a web address in it does not count as one that it was given.
    return (kind === 'read' || kind === 'command') && !isTrusted ? { ...OUTSIDE, addresses: [] } : {};
  }

  /** The result is recorded at once: the model's next message may come before the chain has stored it. */
  #result(callId: string, streamed: Omit<ToolResult, 'files'>): void {
    const allowed = this.#allowed.get(callId);
    const result = { ...streamed, diff: allowed?.diff, ...(allowed && this.#marksOfResult(allowed.call.name)) };
    this.#subagents.result(callId, result);
    if (allowed) {
      this.turn.recorder.toolResult(allowed.call, result);
      allowed.finish(result);
    } else if (this.#announced.has(callId) && !result.isError) this.control.fail(RAN_UNCHECKED);
  }
}
