import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import type { Turn } from '../../core/runs/runtime.ts';
import type { ToolResult, ToolSpec } from '../../core/tools/tool.ts';
import type { HostPort } from '../../platform/config/values.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { truncate } from '../../platform/text/text.ts';
import { cliMetrics } from './metrics.ts';
import { parseJson, SERVER_NAME } from './protocol.ts';

const TOKEN_BYTES = 32;
const LARGEST_BODY = 8 * 1024 * 1024;
const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;
/** The most text that Claude Code can be told to accept in one result. It saves a longer one to a file instead. */
const LONGEST_RESULT = 500_000;
/** The versions of MCP that are served, newest first. */
const PROTOCOL_VERSIONS: readonly string[] = ['2025-11-25', '2025-06-18', '2025-03-26'];

const PARSE_ERROR = -32_700;
const INVALID_REQUEST = -32_600;
const METHOD_NOT_FOUND = -32_601;
const INVALID_PARAMS = -32_602;
const INTERNAL_ERROR = -32_603;

/** What one token gives access to. */
export interface BridgeTools {
  specs: readonly ToolSpec[];
  /** `callId` is the model's own id for the call, which the CLI sends along. */
  call(name: string, callId: string | undefined): Promise<ToolResult>;
  viewFiles: Turn['viewFiles'];
}

interface McpResponse {
  status: number;
  body?: object;
}

export interface Grant {
  /** The value of the `Authorization` header. */
  authorization: string;
  release(): void;
}

/** Serves hango's tools to the CLI: MCP over HTTP on loopback, with a bearer token for each run. */
export class Bridge {
  url = '';
  readonly #grants = new Map<Buffer, BridgeTools>();
  // Idle connections stay open, because the CLI might be sending a call on one just as it is closed.
  readonly #server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    this.#answer(request).then(
      ({ status, body }) => {
        response.statusCode = status;
        if (status === 405) response.setHeader('allow', 'POST');
        if (body) response.setHeader('content-type', 'application/json');
        response.end(body && JSON.stringify(body));
      },
      () => response.destroy(),
    );
  });

  static async listen({ host, port }: HostPort): Promise<Bridge> {
    const bridge = new Bridge();
    await once(bridge.#server.listen(port, host), 'listening').catch((error: unknown) => {
      throw new HangoError(
        'invalid_settings',
        `HANGO_CLAUDE_CLI_BRIDGE_ADDR cannot be listened on (${codeOf(error)}). Use 127.0.0.1:0 to have a free port chosen.`,
      );
    });
    const bound = bridge.#server.address() as AddressInfo;
    bridge.url = `http://${host.includes(':') ? `[${host}]` : host}:${bound.port}/mcp`;
    return bridge;
  }

  grant(tools: BridgeTools): Grant {
    const authorization = `Bearer ${randomBytes(TOKEN_BYTES).toString('base64url')}`;
    const secret = Buffer.from(authorization);
    this.#grants.set(secret, tools);
    return { authorization, release: () => this.#grants.delete(secret) };
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  async #answer(request: IncomingMessage): Promise<McpResponse> {
    const refuse = (status: number, message: string): McpResponse => rpcError(status, INVALID_REQUEST, message);
    const { host = '', origin, authorization = '', 'mcp-protocol-version': version } = request.headers;
    const hosts = origin === undefined ? [host] : [host, origin.replace(/^https?:\/\//, '')];
    if (!hosts.every((name) => LOOPBACK_HOST.test(name))) return refuse(403, 'Only local clients are served.');
    if (request.url !== '/mcp') return refuse(404, 'Use /mcp.');
    const given = Buffer.from(authorization);
    const [, tools] =
      [...this.#grants].find(([secret]) => secret.length === given.length && timingSafeEqual(secret, given)) ?? [];
    if (!tools) {
      cliMetrics.unauthorized.add(1);
      return refuse(401, 'Send the bearer token of a run that is executing.');
    }
    if (request.method !== 'POST') return refuse(405, 'Use POST.');
    // This is also what makes a newer client fall back from `server/discover` to `initialize`.
    if (version !== undefined && !PROTOCOL_VERSIONS.includes(String(version)))
      return refuse(400, `Use one of the protocol versions ${PROTOCOL_VERSIONS.join(', ')}.`);
    const length = Number(request.headers['content-length']);
    if (Number.isNaN(length)) return refuse(411, 'Send Content-Length.');
    if (length > LARGEST_BODY) return refuse(413, `Send at most ${LARGEST_BODY} bytes.`);
    return answerMcp(await text(request), tools);
  }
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
export async function answerMcp(body: string, tools: BridgeTools): Promise<McpResponse> {
  const json = parseJson(body);
  if (json === undefined) return rpcError(400, PARSE_ERROR, 'The body is not JSON.');
  const parsed = request.safeParse(json).data;
  if (!parsed) return rpcError(400, INVALID_REQUEST, 'Send one JSON-RPC 2.0 request or notification.');
  const { id, method, params } = parsed;
  if (id === undefined) return { status: 202 };
  const success = (result: object): McpResponse => ({ status: 200, body: { jsonrpc: '2.0', id, result } });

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
        return rpcError(200, INVALID_PARAMS, 'Name a tool from tools/list.', id);
      return tools
        .call(call.name, call._meta?.['claudecode/toolUseId'])
        .then(async (result) => success({ content: await mcpContent(result, tools), isError: result.isError }))
        .catch(() => rpcError(200, INTERNAL_ERROR, 'The call could not be finished.', id));
    }
    default:
      return rpcError(200, METHOD_NOT_FOUND, 'This server has tools only.', id);
  }
}

function rpcError(status: number, code: number, message: string, id: string | number | null = null): McpResponse {
  return { status, body: { jsonrpc: '2.0', id, error: { code, message } } };
}

/** Claude Code passes text and pictures on to the model. Of a PDF it would pass on only a path, so it gets the pages. */
async function mcpContent({ text, files = [] }: ToolResult, tools: BridgeTools): Promise<object[]> {
  const content: object[] = [{ type: 'text', text }];
  const { partsOf } = await tools.viewFiles([{ runId: null, content: files }], { withoutPdfs: true });
  // Leaves room for the lines that say that a file is cut short.
  let room = LONGEST_RESULT * 0.95 - text.length;
  for (const part of files.flatMap(partsOf)) {
    if (part.type === 'picture')
      content.push({ type: 'image', mimeType: part.mediaType, data: part.bytes.toString('base64') });
    if (part.type !== 'text') continue;
    const shown = truncate(part.text, room);
    room -= shown.length;
    const remark = shown === part.text ? '' : '\n[The rest of this file is too long to be shown to you.]';
    content.push({ type: 'text', text: shown + remark });
  }
  return content;
}

/** The CLI runs calls side by side only with `readOnlyHint`, and without `_meta` takes results of only 50,000 characters. */
function describe({ name, description, inputSchema, readOnly }: ToolSpec): object {
  const _meta = { 'anthropic/maxResultSizeChars': LONGEST_RESULT };
  return { name, description, inputSchema, annotations: { readOnlyHint: readOnly }, _meta };
}
