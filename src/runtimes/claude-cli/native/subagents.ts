import type { Recorder } from '../../../core/runs/runtime.ts';
import { resultData } from '../../../core/runs/worker/tool-calls.ts';
import type { ToolCallBlock } from '../../../core/sessions/message.ts';
import type { ToolResult } from '../../../core/tools/tool.ts';
import type { AssistantEvent, TaskEvent } from '../protocol.ts';
import type { CallTracker } from '../turn/calls.ts';
import { callOf } from '../turn/translator.ts';

/** Reports what subagents do as events of the run. A subagent goes by the id of the call that started it. */
export class Subagents {
  readonly #started = new Set<string>();
  readonly #calls = new Map<string, { call: ToolCallBlock; subagentId: string }>();

  constructor(
    private readonly recorder: Pick<Recorder, 'activity'>,
    private readonly tracker: CallTracker,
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

  /** A subagent's calls are in no message of the log. Reporting them counts as recording them, after which they may run. */
  assistantMessage(subagentId: string, { message }: AssistantEvent): void {
    for (const part of message.content) {
      if (part.type !== 'tool_use' || this.#calls.has(part.id)) continue;
      const call = callOf(part);
      const { id, name, input } = call;
      this.#calls.set(id, { call, subagentId });
      this.recorder.activity({ type: 'subagent-tool-call', data: { subagent_id: subagentId, id, name, input } });
      this.tracker.add([call]);
    }
  }

  /** Ignores a call that is not a subagent's. */
  result(callId: string, result: ToolResult): void {
    const known = this.#calls.get(callId);
    if (!known) return;
    const data = { subagent_id: known.subagentId, ...resultData(known.call, result) };
    this.recorder.activity({ type: 'subagent-tool-result', data });
  }

  /** For a subagent's call, the call in the session's history that started the subagent. Otherwise the call itself. */
  rootOf(callId: string): string {
    const known = this.#calls.get(callId);
    return known ? this.rootOf(known.subagentId) : callId;
  }
}
