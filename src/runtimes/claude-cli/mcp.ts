import { z } from 'zod';
import type { ToolResult, ToolSpec } from '../../core/tools/tool.ts';
import { parseJson, SERVER_NAME } from './wire.ts';

/** Newest first. */
export const PROTOCOL_VERSIONS: readonly string[] = ['2025-11-25', '2025-06-18', '2025-03-26'];

const PARSE_ERROR = -32_700;
export const INVALID_REQUEST = -32_600;
const METHOD_NOT_FOUND = -32_601;
const INVALID_PARAMS = -32_602;
const INTERNAL_ERROR = -32_603;

/** What one token gives access to. */
export interface BridgeTools {
  specs: readonly ToolSpec[];
  /** `callId` is the model's own id for the call, which the CLI sends along. */
  call(name: string, callId: string | undefined): Promise<ToolResult>;
}

export interface Reply {
  status: number;
  body?: object;
}

const request = z.object({
  jsonrpc: z.literal('2.0'),
  id: z.union([z.string(), z.number()]).optional(),
  method: z.string(),
  params: z.record(z.string(), z.unknown()).default({}),
});

const callParams = z.object({
  name: z.string(),
  _meta: z.object({ 'claudecode/toolUseId': z.string().optional() }).optional(),
});

/** Answers one JSON-RPC message of the MCP subset that a tools-only server needs. Never rejects. */
export async function answerMcp(body: string, tools: BridgeTools): Promise<Reply> {
  const json = parseJson(body);
  if (json === undefined) return refusal(400, PARSE_ERROR, 'The body is not JSON.');
  const parsed = request.safeParse(json).data;
  if (!parsed) return refusal(400, INVALID_REQUEST, 'Send one JSON-RPC 2.0 request or notification.');
  const { id, method, params } = parsed;
  if (id === undefined) return { status: 202 };
  const success = (result: object): Reply => ({ status: 200, body: { jsonrpc: '2.0', id, result } });

  switch (method) {
    case 'initialize':
      return success({
        protocolVersion: PROTOCOL_VERSIONS.find((known) => known === params.protocolVersion) ?? PROTOCOL_VERSIONS[0],
        capabilities: { tools: {} },
        serverInfo: { name: SERVER_NAME, version: '1' },
      });
    case 'ping':
      return success({});
    case 'tools/list':
      return success({ tools: tools.specs.map(describe) });
    case 'tools/call': {
      const call = callParams.safeParse(params).data;
      if (!call || !tools.specs.some(({ name }) => name === call.name))
        return refusal(200, INVALID_PARAMS, 'Name a tool from tools/list.', id);
      return tools.call(call.name, call._meta?.['claudecode/toolUseId']).then(
        ({ text, isError }) => success({ content: [{ type: 'text', text }], isError }),
        () => refusal(200, INTERNAL_ERROR, 'The call could not be finished.', id),
      );
    }
    default:
      return refusal(200, METHOD_NOT_FOUND, 'This server has tools only.', id);
  }
}

export function refusal(status: number, code: number, message: string, id: string | number | null = null): Reply {
  return { status, body: { jsonrpc: '2.0', id, error: { code, message } } };
}

/** The CLI runs calls side by side only with `readOnlyHint`. */
function describe({ name, description, inputSchema, readOnly }: ToolSpec): object {
  return { name, description, inputSchema, annotations: { readOnlyHint: readOnly } };
}
