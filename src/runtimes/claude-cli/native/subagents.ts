import { type Recorder, resultData } from '../../../core/runs/runtime.ts';
import type { ToolCallBlock } from '../../../core/sessions/message.ts';
import type { ToolResult } from '../../../core/tools/tool.ts';
import type { AssistantEvent, TaskEvent } from '../protocol.ts';
import type { Calls } from '../turn/calls.ts';
import { callOf } from '../turn/translator.ts';

/** Reports what subagents do as events of the run. A subagent goes by the id of the call that started it. */
export class Subagents {
  readonly #started = new Set<string>();
  readonly #made = new Map<string, { call: ToolCallBlock; subagentId: string }>();

  constructor(
    private readonly recorder: Pick<Recorder, 'activity'>,
    private readonly calls: Calls,
  ) {}

  task(event: TaskEvent): void {
    const id = event.tool_use_id ?? '';
    if (event.subtype === 'task_started' && event.subagent_type) {
      this.#started.add(id);
      this.recorder.activity({ type: 'subagent-started', data: { id, description: event.description } });
    } else if (event.subtype === 'task_notification' && this.#started.delete(id)) {
      this.recorder.activity({ type: 'subagent-finished', data: { id, status: event.status, report: event.summary } });
    }
  }

  /** Puts a subagent's calls on record, which lets them through the gate and the bridge. */
  said(subagentId: string, { message }: AssistantEvent): void {
    for (const part of message.content) {
      if (part.type !== 'tool_use' || this.#made.has(part.id)) continue;
      const call = callOf(part);
      const { id, name, input } = call;
      this.#made.set(id, { call, subagentId });
      this.recorder.activity({ type: 'subagent-tool-call', data: { subagent_id: subagentId, id, name, input } });
      this.calls.recorded(call);
    }
  }

  /** Ignores a call that is not a subagent's. */
  result(callId: string, result: ToolResult): void {
    const made = this.#made.get(callId);
    if (!made) return;
    const data = { subagent_id: made.subagentId, ...resultData(made.call, result) };
    this.recorder.activity({ type: 'subagent-tool-result', data });
  }

  /** The call in the session's history that a call goes back to. */
  rootOf(callId: string): string {
    const made = this.#made.get(callId);
    return made ? this.rootOf(made.subagentId) : callId;
  }
}
