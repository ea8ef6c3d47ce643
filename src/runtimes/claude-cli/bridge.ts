import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import type { ToolResult, ToolSpec } from '../../core/tools/tool.ts';
import type { Address } from '../../platform/config/values.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { metrics } from '../../platform/telemetry/metrics.ts';
import { parseJson, SERVER_NAME } from './protocol.ts';

const TOKEN_BYTES = 32;
const LARGEST_BODY = 8 * 1024 * 1024;
const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;

export interface Grant {
  /** The value of the `Authorization` header. */
  authorization: string;
  release(): void;
}

/** Serves hango's tools to the CLI: MCP over HTTP on loopback, with a bearer token for each run. */
export class Bridge {
  readonly #grants = new Map<Buffer, BridgeTools>();
  readonly #server: Server;
  #url = '';

  private constructor() {
    // Idle connections stay open: closing one could cross a call that the CLI is just sending on it.
    this.#server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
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
  }

  static async listen({ host, port }: Address): Promise<Bridge> {
    const bridge = new Bridge();
    await once(bridge.#server.listen(port, host), 'listening').catch((error: unknown) => {
      throw new HangoError(
        'invalid_settings',
        `HANGO_CLAUDE_CLI_BRIDGE_ADDR cannot be listened on (${codeOf(error)}). Use 127.0.0.1:0 to have a free port chosen.`,
      );
    });
    const bound = bridge.#server.address() as AddressInfo;
    bridge.#url = `http://${host.includes(':') ? `[${host}]` : host}:${bound.port}/mcp`;
    return bridge;
  }

  get url(): string {
    return this.#url;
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

  async #answer(request: IncomingMessage): Promise<Reply> {
    const refuse = (status: number, message: string): Reply => refusal(status, INVALID_REQUEST, message);
    const { host = '', origin, authorization = '', 'mcp-protocol-version': version } = request.headers;
    const hosts = origin === undefined ? [host] : [host, origin.replace(/^https?:\/\//, '')];
    if (!hosts.every((name) => LOOPBACK_HOST.test(name))) return refuse(403, 'Only local clients are served.');
    if (request.url !== '/mcp') return refuse(404, 'Use /mcp.');
    const tools = this.#toolsFor(Buffer.from(authorization));
    if (!tools) {
      metrics.cliUnauthorized.add(1);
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

  #toolsFor(given: Buffer): BridgeTools | undefined {
    for (const [secret, tools] of this.#grants) {
      if (secret.length === given.length && timingSafeEqual(secret, given)) return tools;
    }
    return undefined;
  }
}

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
