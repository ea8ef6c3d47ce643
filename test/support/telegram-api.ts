import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { User } from 'grammy/types';
import { type Params, Refusal } from './telegram-content.ts';
import { createMethods, REFUSED_RICH } from './telegram-methods.ts';
import { createGroup, createPerson } from './telegram-people.ts';
import { BOT, BOT_TOKEN, type Call, commandsKey, createState } from './telegram-state.ts';

export { type Group, type Person, PIXEL, type Seat } from './telegram-people.ts';
export { BOT, BOT_TOKEN, type Call, type Shown } from './telegram-state.ts';

export type TelegramApi = Awaited<ReturnType<typeof startTelegramApi>>;
/** A method's name (`download` for a file), a pattern of names, or a test of the call. */
export type Matcher = string | RegExp | ((call: Call) => unknown);

export interface Failure {
  /** 500 by default; 0 drops the connection. */
  status?: number;
  description?: string;
  /** Makes it a 429. */
  retryAfter?: number;
  /** The call takes effect first, and only its answer fails. */
  after?: boolean;
  times?: number;
}

interface Trap {
  matcher: Matcher;
  after: boolean;
  left: number;
  spring(call: Call): unknown;
}

/** Matches both ways to send a message, and both ways to show a draft. */
export const SEND = /^send(Rich)?Message$/;
export const DRAFT = /Draft$/;
/** Refusals that a correct bot meets too. */
const CIRCUMSTANCES =
  /not modified|was upgraded|file is too big|PHOTO_INVALID|query is too old|to (edit|delete) not found/;

function matches(call: Call, matcher: Matcher): boolean {
  if (typeof matcher === 'function') return Boolean(matcher(call));
  return typeof matcher === 'string' ? call.method === matcher : matcher.test(call.method);
}

/** JSON, or a form whose files become `{ name, bytes }`. grammY leaves a file's name unquoted, which Telegram takes. */
async function paramsOf(request: IncomingMessage): Promise<Params> {
  const [, boundary] = /^multipart\/form-data; boundary=(.+)/.exec(request.headers['content-type'] ?? '') ?? [];
  if (!boundary) return JSON.parse((await text(request)) || '{}');
  const form: Params = {};
  const body = Buffer.concat(await request.toArray());
  for (let start = 0, end: number; (end = body.indexOf(`\r\n--${boundary}`, start)) >= 0; start = end + 2) {
    const split = body.indexOf('\r\n\r\n', start);
    const [, field, name] = /name="(.*?)"(?:;filename=([^;\r]*))?/.exec(body.toString('utf8', start, split))!;
    const bytes = body.subarray(split + 4, end);
    form[field] = name ? { name, bytes } : /^-?\d+$/.test(bytes.toString()) ? Number(bytes) : bytes.toString();
  }
  const resolve = (value) => (String(value).startsWith('attach://') ? form[value.slice('attach://'.length)] : value);
  return Object.fromEntries(Object.entries(form).map(([field, value]) => [field, resolve(value)]));
}

/** A Bot API on loopback that refuses what Telegram refuses. The flood limits on messages are off unless asked for. */
export async function startTelegramApi({ floodLimits = false } = {}) {
  const state = createState();
  state.settings.floodLimits = floodLimits;
  const methods = createMethods(state);
  const calls: Call[] = [];
  const refusals: string[] = [];
  const traps: Trap[] = [];
  let isDown = false;

  async function springTrap(call: Call, after: boolean): Promise<void> {
    const trap = traps.find((it) => it.left > 0 && it.after === after && matches(call, it.matcher));
    if (!trap) return;
    trap.left--;
    await trap.spring(call);
  }

  async function perform(call: Call, hungUp: AbortSignal): Promise<unknown> {
    try {
      if (!Object.hasOwn(methods, call.method)) throw new Refusal(404, 'Not Found: method not found');
      return await methods[call.method](call.params, hungUp);
    } catch (error) {
      const refusal = error instanceof Refusal ? error : new Refusal(400, `Bad Request: ${String(error)}`);
      const { status, message } = refusal;
      const invalid = (status === 400 || status === 404) && message !== REFUSED_RICH && !CIRCUMSTANCES.test(message);
      if (invalid) refusals.push(`${call.method}: ${message}`);
      throw refusal;
    } finally {
      state.changed();
    }
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const hungUp = new AbortController();
    response.on('close', () => hungUp.abort());
    const [, file, token, name = ''] =
      decodeURIComponent(request.url ?? '').match(/^(\/file)?\/bot([^/]*)\/(.*)/) ?? [];
    const params = file ? { file_id: name.split('/').at(-1) } : await paramsOf(request);
    const call: Call = { method: file ? 'download' : name, params, at: performance.now() };
    calls.push(call);
    state.changed();
    let body: Buffer | object;
    try {
      if (isDown) throw new Refusal(0, 'down');
      if (token !== BOT_TOKEN) throw new Refusal(401, 'Unauthorized');
      await springTrap(call, false);
      if (hungUp.signal.aborted) throw new Refusal(0, 'the caller left');
      call.result = await perform(call, hungUp.signal);
      await springTrap(call, true);
      call.status = 200;
      body = file ? call.result : { ok: true, result: call.result };
    } catch (error) {
      const { status, message, parameters } = error as Refusal;
      call.status = status;
      body = { ok: false, error_code: status, description: message, parameters };
    }
    if (!call.status) response.destroy();
    else if (Buffer.isBuffer(body)) response.writeHead(200, { 'content-length': body.length }).end(body);
    else response.writeHead(call.status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    state.changed();
  }

  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    handle(request, response).catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    token: BOT_TOKEN,
    bot: BOT,
    env: { HANGO_TELEGRAM_TOKEN: BOT_TOKEN, HANGO_TELEGRAM_API_ROOT: url },
    /** Switches, to set at any time: `floodLimits`, `refuseRich`, and `webhook` (one is active). */
    settings: state.settings,
    /** What was refused as invalid, as "method: description". A correct bot leaves it empty. */
    refusals,
    calls: (matcher: Matcher = /./) => calls.filter((call) => matches(call, matcher)),
    person: (name = 'Person', fields?: Partial<User>) => createPerson(state, name, fields),
    group: (title = 'Family', options?: { forum?: boolean }) => createGroup(state, title, options),
    /** Queues a raw update; it gets an `update_id` unless it has one. */
    push: (update: object) => state.push(update),
    /** The updates that the bot has not confirmed. */
    pending: () => state.updates,
    confirmed: () => state.until(() => state.updates.length === 0),
    commands: (scope?: Params, language?: string) => state.commands.get(commandsKey(scope, language)),
    /** The first truthy value of `find`, which is asked now and after every call and update. */
    until: <T>(find: () => T) => state.until(find),

    /** The first matching call that arrives from now on, once it is answered. */
    nextCall(matcher: Matcher): Promise<Call> {
      const from = calls.length;
      return state.until(
        () => calls.slice(from).find((call) => call.status !== undefined && matches(call, matcher)),
        () => `a call of ${String(matcher)}`,
      );
    },

    /** Fails the next matching calls; resolves with the last of them. */
    fail(matcher: Matcher, { retryAfter, after = false, times = 1, ...failure }: Failure = {}): Promise<Call> {
      const refusal = retryAfter
        ? new Refusal(429, `Too Many Requests: retry after ${retryAfter}`, { retry_after: retryAfter })
        : new Refusal(failure.status ?? 500, failure.description ?? 'Internal Server Error');
      return new Promise((resolve) => {
        const trap: Trap = {
          matcher,
          after,
          left: times,
          spring(call) {
            if (trap.left === 0) resolve(call);
            throw refusal;
          },
        };
        traps.push(trap);
      });
    },

    /** Holds the next matching call, before or `after` its effect. One held before has none if its caller leaves. */
    hold(matcher: Matcher, { after = false } = {}) {
      let release = () => {};
      const released = new Promise<void>((resolve) => {
        release = resolve;
      });
      const reached = new Promise<Call>((resolve) => {
        function spring(call: Call): Promise<void> {
          resolve(call);
          return released;
        }
        traps.push({ matcher, after, left: 1, spring });
      });
      return { reached, release };
    },

    /** Drops every connection until `up`. Updates go on queueing. */
    down(): void {
      isDown = true;
      server.closeAllConnections();
    },
    up(): void {
      isDown = false;
    },
    async close(): Promise<void> {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
