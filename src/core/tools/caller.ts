import { HangoError } from '../../platform/errors.ts';
import { cleanValue } from '../../platform/text/text.ts';
import { isOutage } from '../../platform/db/database.ts';
import type { OpenToolbox } from '../runs/worker/attempt.ts';
import { fingerprintOf } from './calls.ts';
import { RunLostError } from '../runs/queue/leases.ts';
import { SUSPEND, type Tool, type Toolbox, type ToolContext, type ToolOutcome } from './tool.ts';
import { callsOf } from '../sessions/message.ts';
import { approval } from './approval.ts';
import { audit, type Handler, type Invocation, type Request, refusal, policy, telemetry, timeout, validation } from './chain.ts';
import { idempotency } from './idempotency.ts';
import { offload } from './long-results.ts';
import { settleNativeCall } from './resume.ts';

/** The tool chain, outermost first. Every call from either runtime goes through it. */
function chain(): Handler<Request> {
  return telemetry(audit(policy(validation(approval(idempotency(timeout(offload(execute))))))));
}

/** Sends one attempt's calls through the chain, each with its context. */
export function createCaller(tools: Tool[], { recorder, ...context }: Parameters<OpenToolbox>[0]): Toolbox['call'] {
  const { agent, answer, sandboxId } = context.run;
  const actor = { ...context.actor, spaceId: sandboxId ?? context.actor.spaceId };
  const offered = new Map(tools.map((tool) => [tool.name, tool]));
  const handle = chain();
  const bill: ToolContext['bill'] = (call) => recorder.generation({ ...call, content: null });
  let answerTaken = false;
  /**
   * A native call or a subagent's cannot be picked up where it waited, so the model makes it anew. The first equal
   * call takes the id of the one that was asked about, and with it the answer and the record of having run.
   */
  const idFor = (id: string, fingerprint: string, native: boolean): string => {
    if (answerTaken || answer?.fingerprint !== fingerprint) return id;
    const inHistory = recorder.history.some(({ content }) => callsOf(content).some(({ id }) => id === answer.callId));
    if (inHistory && !native) return id;
    answerTaken = true;
    return answer.callId;
  };
  return (call, native) => {
    const { id: ownId, name, input } = cleanValue(call);
    const fingerprint = fingerprintOf({ name, input });
    const leftOpen = !native && agent.cli?.nativeTools.includes(name);
    const id = leftOpen ? ownId : idFor(ownId, fingerprint, native !== undefined);
    const ask: ToolContext['ask'] = (question) => {
      if (answer?.callId === id && answer.fingerprint === fingerprint && answer.asked === question.text)
        return answer.text;
      recorder.question ??= { ...question, call_id: id, fingerprint };
      return SUSPEND;
    };
    const tool = native ?? offered.get(name);
    const request = {
      id,
      fingerprint,
      tool,
      input,
      context: {
        ...context,
        actor,
        ask,
        bill,
        history: recorder.history,
        influenced: recorder.influences(ownId),
        callKey: `${fingerprint} ${id}`,
      },
      offered,
      recorder,
    };
    return leftOpen ? settleNativeCall(name, request) : handle(request);
  };
}

async function execute({ tool, input, context }: Invocation): Promise<ToolOutcome> {
  try {
    const result = await tool.run(input, context);
    if (result === SUSPEND) return 'suspended';
    return typeof result === 'string' ? { text: result, isError: false } : result;
  } catch (err) {
    if (err instanceof HangoError) return refusal(err.message);
    if (context.signal.aborted || err instanceof RunLostError || (tool.effect !== 'outside' && isOutage(err)))
      throw err;
    context.log.error({ err, tool: tool.name }, 'a tool threw');
    return refusal('The tool failed because of a fault in the server. Tell the person that it did not work.');
  }
}
