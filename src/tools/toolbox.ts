import { once } from 'node:events';
import { z } from 'zod';
import { HangoError } from '../common/errors.ts';
import { cleanValue, truncate } from '../common/text.ts';
import type { Config } from '../config/config.ts';
import { isOutage } from '../db/database.ts';
import type { OpenToolbox } from '../runs/attempt.ts';
import { fingerprintOf } from '../runs/calls.ts';
import type { Claim } from '../runs/claim.ts';
import { RunLostError } from '../runs/leases.ts';
import type { Runtime } from '../runs/runtime.ts';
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
import { isNamed, serverOf, wholeServer } from './mcp/names.ts';
import { DROPPED_KEYWORDS } from './mcp/schema.ts';

/** The tool chain, outermost first. Every call from either runtime goes through it. */
function chain(): Handler<Request> {
  return telemetry(audit(policy(validation(approval(idempotency(timeout(offload(execute))))))));
}

export interface CatalogEntry {
  tool: Tool;
  spec: ToolSpec;
}

/** An outside server, whose tools are named `prefix__tool`. */
export interface ToolServer {
  prefix: string;
  /** Waits a bounded time for a first list; undefined while there has been none. Never rejects. */
  entries(): Promise<CatalogEntry[] | undefined>;
}

/** The tools that agents can be given. */
export class ToolCatalog {
  readonly #entries: CatalogEntry[];
  /** For a toolbox's `specs`: settles when its outside tools have been added. */
  readonly #arrivals = new WeakMap<readonly ToolSpec[], Promise<unknown>>();

  constructor(
    tools: readonly Tool[],
    private readonly servers: readonly ToolServer[],
  ) {
    this.#entries = tools.map((tool) => ({ tool, spec: specOf(tool) }));
  }

  async list(withOutside: boolean): Promise<ToolSpec[]> {
    return [...this.#entries, ...(await entriesOf(withOutside ? this.servers : []))].map(({ spec }) => spec);
  }

  /** A server that has not been reached yet can be named as a whole. */
  async requireKnown(names: readonly string[]): Promise<void> {
    const wholes = names.some((name) => serverOf(name)) ? this.servers.map(({ prefix }) => wholeServer(prefix)) : [];
    const entries = [...this.#entries, ...(await entriesOf(this.#serversIn(names)))];
    const known = [...entries.map(({ tool }) => tool.name), ...wholes];
    const unknown = names.find((name) => !known.includes(name));
    if (unknown === undefined) return;
    throw new HangoError(
      'unknown_tool',
      `There is no tool ${truncate(unknown, 80)}. Choose from ${known.join(', ')}.`,
      422,
    );
  }

  /** Holds a turn back until the outside tools of its agent are in its toolbox. */
  withOutsideTools(runtime: Runtime): Runtime {
    return async (turn) => {
      await this.#arrivals.get(turn.tools.specs);
      return turn.signal.aborted ? { status: 'interrupted' } : runtime(turn);
    };
  }

  #serversIn(names: readonly string[]): ToolServer[] {
    return this.servers.filter(({ prefix }) => names.some((name) => serverOf(name) === prefix));
  }

  readonly open: OpenToolbox = ({ recorder, ...context }) => {
    const { agent, answer, sandboxId } = context.run;
    const actor = { ...context.actor, spaceId: sandboxId ?? context.actor.spaceId };
    const nativeNames = agent.cli?.nativeTools ?? [];
    const specs: ToolSpec[] = [];
    const offered = new Map<string, Tool>();
    const offer = (entries: CatalogEntry[]): void => {
      for (const { tool, spec } of entries.filter((entry) => isOffered(entry.tool, context.run, context.config))) {
        specs.push(spec);
        offered.set(tool.name, tool);
      }
    };
    offer(this.#entries);
    const servers = this.#serversIn(agent.tools ?? []);
    const arrival =
      servers.length > 0 && !context.signal.aborted
        ? Promise.race([entriesOf(servers).then(offer), once(context.signal, 'abort')])
        : undefined;
    if (arrival) this.#arrivals.set(specs, arrival);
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
    return {
      specs,
      call: async (call, native) => {
        if (arrival) {
          await arrival;
          context.signal.throwIfAborted();
        }
        const { id: ownId, name, input } = cleanValue(call);
        const fingerprint = fingerprintOf({ name, input });
        const leftOpen = !native && nativeNames.includes(name);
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
          context: { ...context, actor, ask, bill, callKey: `${fingerprint} ${id}` },
          offered,
          recorder,
        };
        return leftOpen ? settleNativeCall(name, request) : handle(request);
      },
    };
  };
}

async function entriesOf(servers: readonly ToolServer[]): Promise<CatalogEntry[]> {
  return (await Promise.all(servers.map((server) => server.entries()))).flatMap((entries) => entries ?? []);
}

function isOffered(tool: Tool, run: Claim, config: Config): boolean {
  const { tools, cli } = run.agent;
  const offer = tool.offer?.(run, config) ?? 'by_default';
  if (offer === 'never' || cli?.nativeTools.includes(tool.name) || (tool.needsApproval && run.unattended)) return false;
  return tools ? isNamed(tools, tool.name) : offer === 'by_default';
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

function specOf({ name, description, input, effect }: Tool): ToolSpec {
  const { $schema: _, ...schema } = z.toJSONSchema(input, {
    io: 'input',
    override: ({ jsonSchema }) => {
      for (const keyword of DROPPED_KEYWORDS) delete jsonSchema[keyword];
    },
  });
  return { name, description, inputSchema: { ...schema, type: 'object' }, readOnly: effect === 'none' };
}
