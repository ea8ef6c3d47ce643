import { z } from 'zod';
import { HangoError } from '../common/errors.ts';
import { cleanValue, truncate } from '../common/text.ts';
import { isOutage } from '../db/database.ts';
import type { OpenToolbox } from '../runs/attempt.ts';
import { fingerprintOf } from '../runs/calls.ts';
import type { Claim } from '../runs/claim.ts';
import { RunLostError } from '../runs/leases.ts';
import { SUSPEND, type Tool, type ToolContext, type ToolOutcome, type ToolSpec } from '../runs/tool.ts';
import { callsOf } from '../sessions/message.ts';
import { approval } from './chain/approval.ts';
import { audit } from './chain/audit.ts';
import { idempotency } from './chain/idempotency.ts';
import { type Handler, type Invocation, type Request, refusal } from './chain/middleware.ts';
import { offload } from './chain/offload.ts';
import { policy } from './chain/policy.ts';
import { telemetry } from './chain/telemetry.ts';
import { timeout } from './chain/timeout.ts';
import { validation } from './chain/validation.ts';
import { settleNativeCall } from './left-open.ts';

/** The tool chain, outermost first. Every call from either runtime goes through it. */
function chain(): Handler<Request> {
  return telemetry(audit(policy(validation(approval(idempotency(timeout(offload(execute))))))));
}

/** The tools that agents can be given. */
export class ToolCatalog {
  readonly #entries: { tool: Tool; spec: ToolSpec }[];

  constructor(tools: readonly Tool[]) {
    this.#entries = tools.map((tool) => ({ tool, spec: specOf(tool) }));
  }

  requireKnown(names: readonly string[]): void {
    const known = this.#entries.map(({ tool }) => tool.name);
    const unknown = names.find((name) => !known.includes(name));
    if (unknown === undefined) return;
    throw new HangoError(
      'unknown_tool',
      `There is no tool ${truncate(unknown, 80)}. Choose from ${known.join(', ')}.`,
      422,
    );
  }

  readonly open: OpenToolbox = ({ recorder, ...context }) => {
    const { agent, answer, sandboxId } = context.run;
    const actor = { ...context.actor, spaceId: sandboxId ?? context.actor.spaceId };
    const nativeNames = agent.cli?.nativeTools ?? [];
    const granted = this.#entries.filter(({ tool }) => isOffered(tool, context.run));
    const offered = new Map(granted.map(({ tool }) => [tool.name, tool]));
    const handle = chain();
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
    return {
      specs: granted.map(({ spec }) => spec),
      call: (call, native) => {
        const { id: ownId, name, input } = cleanValue(call);
        const fingerprint = fingerprintOf({ name, input });
        const leftOpen = !native && nativeNames.includes(name);
        const id = leftOpen ? ownId : idFor(ownId, fingerprint, native !== undefined);
        const ask: ToolContext['ask'] = (question) => {
          if (answer?.callId === id && answer.fingerprint === fingerprint) return answer.text;
          recorder.question ??= { ...question, call_id: id, fingerprint };
          return SUSPEND;
        };
        const tool = native ?? offered.get(name);
        const request = {
          id,
          fingerprint,
          tool,
          input,
          context: { ...context, actor, ask, callKey: `${fingerprint} ${id}` },
          offered,
          recorder,
        };
        return leftOpen ? settleNativeCall(name, request) : handle(request);
      },
    };
  };
}

function isOffered(tool: Tool, run: Claim): boolean {
  const { tools, cli } = run.agent;
  const offer = tool.offer?.(run) ?? 'by_default';
  // Nobody watches a task, so nobody could approve its calls.
  if (offer === 'never' || cli?.nativeTools.includes(tool.name) || (tool.needsApproval && run.parentId)) return false;
  return tools ? tools.includes(tool.name) : offer === 'by_default';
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

/** Some models refuse schema keywords beyond the basic ones. The arguments are checked in full all the same. */
const DROPPED_KEYWORDS = ['pattern', 'format', 'minLength', 'maxLength', 'minimum', 'maximum', 'maxItems', 'default'];

function specOf({ name, description, input, effect }: Tool): ToolSpec {
  const { $schema: _, ...schema } = z.toJSONSchema(input, {
    io: 'input',
    override: ({ jsonSchema }) => {
      for (const keyword of DROPPED_KEYWORDS) delete jsonSchema[keyword];
    },
  });
  return { name, description, inputSchema: { ...schema, type: 'object' }, readOnly: effect === 'none' };
}
