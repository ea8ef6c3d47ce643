// An MCP server over stdio with one tool, whose result is as many bytes as it is asked for.
import { createInterface } from 'node:readline';

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'large', version: '1' },
  }),
  'tools/list': () => ({
    tools: [{ name: 'result', inputSchema: { type: 'object', properties: { bytes: { type: 'number' } } } }],
  }),
  'tools/call': ({ arguments: { bytes } }) => {
    const lines = Array.from({ length: bytes / 50 }, (_, index) => `${index} ${Math.random().toString(36)}`.padEnd(49));
    return { content: [{ type: 'text', text: lines.join('\n') }] };
  },
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const answer = results[method]
    ? { result: results[method](params) }
    : { error: { code: -32601, message: 'No such method.' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
}
