import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import Anthropic from '@anthropic-ai/sdk';

const anthropic = new Anthropic({ maxRetries: 0 });

/** The least that a server can do: the SDK's stream passed on as SSE, with nothing checked or stored. */
async function relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const messages = (await json(request)) as Anthropic.MessageParam[];
  const stream = await anthropic.messages.create({
    model: 'claude-sonnet-5-6',
    max_tokens: 8192,
    messages,
    stream: true,
  });
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for await (const event of stream) {
    if (event.type === 'content_block_delta' && event.delta.type === 'text_delta')
      response.write(`event: text-delta\ndata: ${JSON.stringify({ text: event.delta.text })}\n\n`);
  }
  response.end('event: run-finished\ndata: {"status":"succeeded"}\n\n');
}

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  relay(request, response).catch((error: unknown) => response.end(String(error)));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
