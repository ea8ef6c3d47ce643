import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Body, inputUsage, partsOf, prefixesOf, textsOf } from './scripted-model-prompt.ts';
import { type Account, type ErrorReply, invalidRequest, refusalOf } from './scripted-model-refusals.ts';
import { type MessageReply, sendWholeReply, streamReply } from './scripted-model-stream.ts';
import { type ChatBody, chatRefusalOf, keyRefusalOf, messagesBodyOf } from './scripted-openai-request.ts';
import {
  messagesBodyOfResponses,
  type ResponsesBody,
  responsesRefusalOf,
} from './scripted-openai-responses-request.ts';
import { responseFrames } from './scripted-openai-responses-stream.ts';
import { chunksOf, type RawReply, streamFrames } from './scripted-openai-stream.ts';

export type Reply = string | MessageReply | RawReply | ErrorReply;
export type Script = (request: ModelRequest) => Reply | Promise<Reply>;
export type ScriptedModel = Awaited<ReturnType<typeof startScriptedModel>>;

export interface ModelRequest {
  /** A request to one of OpenAI's APIs is reworded into this form. */
  body: Body;
  /** For a chat completion: the request as it came. */
  chat?: ChatBody;
  /** For the Responses API: the request as it came. */
  responses?: ResponsesBody;
  headers: IncomingHttpHeaders;
  /** The text blocks of the last user entry, one a line. */
  lastUserText: string;
  /** Those of the last user entry. */
  toolResults: { id: string; text: string; isError: boolean }[];
  /** All text in `messages`, tool results included. */
  transcript: string;
  /** As offered: the CLI's start with `mcp__hango__`. */
  toolNames: string[];
  /** Resolves when the response has ended or the client has hung up. */
  closed: Promise<void>;
}

export interface ModelOptions extends Account {
  /** False keeps memory flat in long benchmarks: `requests` stays empty and nothing is read from the cache. */
  keepRequests?: boolean;
  /** Stands for a gateway that passes on only chat completions. */
  withoutResponses?: boolean;
}

export function gate(): { promise: Promise<void>; open: () => void } {
  let open = () => {};
  const promise = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { promise, open };
}

/** A stand-in for the Anthropic Messages API and OpenAI's Chat Completions and Responses on loopback, with one script. */
export async function startScriptedModel(firstScript: Script = () => 'ok', options: ModelOptions = {}) {
  const { keepRequests = true } = options;
  const requests: ModelRequest[] = [];
  const refusals: string[] = [];
  const queued: (Reply | Script)[] = [];
  const watchers = new Set<(request: ModelRequest) => void>();
  const cache = new Set<string>();
  let script = firstScript;

  async function answer(incoming: IncomingMessage, bytes: Buffer, response: ServerResponse): Promise<void> {
    const route = `${incoming.method} ${incoming.url?.split('?')[0]}`;
    if (route === 'GET /v1/models') return listModels(response, keyRefusalOf(incoming.headers, options));
    const isChat = route === 'POST /v1/chat/completions';
    const isResponses = route === 'POST /v1/responses' && !options.withoutResponses;
    if (!isChat && !isResponses && route !== 'POST /v1/messages')
      return sendError(response, { status: 404, error: { type: 'not_found_error', message: 'Not found' } });
    const sent = JSON.parse(bytes.toString());
    const chat: ChatBody | undefined = isChat ? sent : undefined;
    const responses: ResponsesBody | undefined = isResponses ? sent : undefined;
    const body: Body = chat ? messagesBodyOf(chat) : responses ? messagesBodyOfResponses(responses) : sent;
    const request = describe(body, incoming.headers, response);
    Object.assign(request, { chat, responses });
    if (keepRequests) requests.push(request);
    for (const watcher of watchers) watcher(request);

    const prefixes = prefixesOf(body);
    const refusal = chat
      ? chatRefusalOf(incoming.headers, chat, options)
      : responses
        ? responsesRefusalOf(incoming.headers, responses, options)
        : refusalOf({ headers: incoming.headers, body, bytes: bytes.length }, prefixes, options);
    if (refusal) {
      refusals.push(refusal.error.message);
      return sendError(response, refusal);
    }

    const next = queued.shift() ?? script;
    const reply = typeof next === 'function' ? await next(request) : next;
    if (typeof reply === 'object' && 'status' in reply) return sendError(response, reply);
    const message = typeof reply === 'string' ? { text: reply } : reply;
    const { tokens } = prefixes[prefixes.length - 1];
    if (chat || responses || 'frames' in message)
      return streamFrames(response, message, (said) => (responses ? responseFrames : chunksOf)(said, sent, tokens));
    const usage = inputUsage(body, prefixes, keepRequests ? cache : new Set());
    const prompt = { body, whole: prefixes[prefixes.length - 1], usage };
    return (body.stream ? streamReply : sendWholeReply)(response, message, prompt);
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    const chunks: Buffer[] = [];
    incoming.on('data', (chunk) => chunks.push(chunk));
    incoming.on('end', () => {
      answer(incoming, Buffer.concat(chunks), response).catch((error) => {
        refusals.push(String(error));
        if (response.headersSent) response.destroy();
        else sendError(response, invalidRequest(String(error)));
      });
    });
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Refused ones included. */
    requests,
    /** Why requests were refused as the real API would, and what a script threw. Scripted errors are not listed. */
    refusals,
    script(next: Script): void {
      script = next;
    },
    /** Each answers one request, ahead of the script. */
    queue(...replies: (Reply | Script)[]): void {
      queued.push(...replies);
    },
    /** The first matching request from now on: ask before causing it. */
    nextRequest(matches: (request: ModelRequest) => boolean = () => true): Promise<ModelRequest> {
      return new Promise((resolve) => {
        watchers.add(function watcher(request) {
          if (!matches(request)) return;
          watchers.delete(watcher);
          resolve(request);
        });
      });
    },
    reset(): void {
      script = firstScript;
      for (const list of [requests, refusals, queued]) list.length = 0;
      watchers.clear();
      cache.clear();
    },
    async close(): Promise<void> {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}

function describe(body: Body, headers: IncomingHttpHeaders, response: ServerResponse): ModelRequest {
  const last = partsOf(body.messages.findLast(({ role }) => role === 'user')?.content);
  return {
    body,
    headers,
    lastUserText: textsOf(last.filter((part) => part.type === 'text')).join('\n'),
    toolResults: last
      .filter((part) => part.type === 'tool_result')
      .map((part) => ({
        id: part.tool_use_id ?? '',
        text: textsOf(part.content).join('\n'),
        isError: !!part.is_error,
      })),
    get transcript() {
      return body.messages.flatMap(({ content }) => textsOf(content)).join('\n');
    },
    toolNames: (body.tools ?? []).map((tool) => tool.name),
    closed: new Promise((resolve) => response.once('close', resolve)),
  };
}

function listModels(response: ServerResponse, refusal: ErrorReply | undefined): void {
  if (refusal) return sendError(response, refusal);
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(
    JSON.stringify({ object: 'list', data: ['gpt-test', 'llama:8b'].map((id) => ({ id, object: 'model' })) }),
  );
}

function sendError(response: ServerResponse, { status, error, headers }: ErrorReply): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify({ type: 'error', error }));
}
