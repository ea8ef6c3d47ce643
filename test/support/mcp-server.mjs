// An MCP server for tests. Its argument is JSON: `pages` of tools, the `modern` protocol (2026-07-28) or the older
// handshake, `http` or stdio, and a file in which to count its `starts`. A call's arguments say how it is answered.
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const { pages, modern, http, starts } = JSON.parse(process.argv[2]);
const VERSION = '2026-07-28';
const META = 'io.modelcontextprotocol/';
const capabilities = { tools: { listChanged: true } };
const listeners = [];
if (starts) appendFileSync(starts, 'x');

function handle({ id, method, params = {} }, send) {
  const answer = (result) => send({ id, result: { ...(modern && { resultType: 'complete' }), ...result } });
  const refuse = (code, message, data) => send({ id, error: { code, message, data } });
  const cache = modern && { ttlMs: 0, cacheScope: 'private' };
  if (modern && params._meta?.[`${META}protocolVersion`] !== VERSION)
    return refuse(-32022, 'Unsupported protocol version', { supported: [VERSION], requested: params.protocolVersion });
  if (method === 'initialize')
    return answer({ protocolVersion: params.protocolVersion, capabilities, serverInfo: { name: 's', version: '1' } });
  if (modern && method === 'server/discover') return answer({ supportedVersions: [VERSION], capabilities, ...cache });
  if (modern && method === 'subscriptions/listen') {
    const notify = (name, more) =>
      send({ method: name, params: { _meta: { [`${META}subscriptionId`]: id }, ...more } });
    listeners.push(() => notify('notifications/tools/list_changed'));
    return notify('notifications/subscriptions/acknowledged', { notifications: params.notifications });
  }
  if (!modern && method === 'ping') return answer({});
  if (method === 'tools/list') {
    const page = pages[Number(params.cursor ?? 0)];
    return page ? answer({ ...page, ...cache }) : refuse(-32602, 'Invalid cursor');
  }
  if (method !== 'tools/call') return refuse(-32601, 'Method not found');
  const { result, wait_ms = 0, add, hang_up } = params.arguments;
  if (hang_up) return send();
  if (add) pages[0].tools.push({ name: add, inputSchema: { type: 'object' } });
  if (add) for (const notify of listeners) notify();
  setTimeout(() => answer(result ?? { content: [{ type: 'text', text: `${params.name} ran` }] }), wait_ms).unref();
}

const encode = (message) => JSON.stringify({ jsonrpc: '2.0', ...message });

if (http) {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const body = JSON.parse(await text(request));
    if (body.id === undefined) return response.writeHead(202).end();
    const send = (message) => {
      if (modern && message?.error)
        return response.writeHead(400, { 'content-type': 'application/json' }).end(encode(message));
      if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
      if (message) response.write(`data: ${encode(message)}\n\n`);
      if (!message?.method) response.end();
    };
    if (modern && body.params?._meta && request.headers['mcp-method'] !== body.method)
      return send({ id: body.id, error: { code: -32020, message: 'Header mismatch' } });
    handle(body, send);
  });
  server.listen(0, '127.0.0.1', () => process.send(server.address().port));
  process.on('disconnect', () => process.exit());
} else {
  createInterface({ input: process.stdin }).on('line', (line) => {
    const message = JSON.parse(line);
    if (message.id !== undefined) handle(message, (reply) => console.log(encode(reply)));
  });
}
