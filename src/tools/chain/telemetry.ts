import { showsResult } from '../../runs/content-rule.ts';
import { metrics } from '../../telemetry/metrics.ts';
import { type Handler, nameOf, type Request, watch } from './middleware.ts';

export function telemetry(next: Handler<Request>): Handler<Request> {
  return (call) => {
    const tool = nameOf(call);
    const span = call.recorder.trace.current.child(`execute_tool ${tool}`, {
      'langfuse.observation.type': 'tool',
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.call.id': call.id,
    });
    span.content('input', () => call.input);
    return watch(next(call), (status, result) => {
      span.content('output', () => (result && showsResult(call.recorder.trace.level, result) ? result.text : null));
      span.end(status === 'ok' || status === 'waiting' ? undefined : status);
      metrics.toolCalls.add(1, { tool, status });
    });
  };
}
