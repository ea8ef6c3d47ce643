import { EventEmitter } from 'node:events';
import pg from 'pg';
import { newId } from '../ids.ts';
import type { Log } from '../telemetry/log.ts';
import { type Sql, sql } from './database.ts';

/** The topics of hints, each with the subject that a hint on it carries. */
interface Topics {
  /** A lane in which a run may be claimable. */
  queue: [lane: string];
  /** A run with new stored events or a new status. */
  run: [id: string];
  /** A run that has begun to wait, or one of whose tasks has ended. */
  waiting: [id: string];
  /** A running run that is to stop. */
  cancel: [id: string];
  /** A person with something new in the outbox. */
  delivery: [userId: string];
  /** A session or a person that has been deleted. */
  deletion: [id: string];
  /** A session of the subscription's owner in which a run is likely soon. */
  session: [id: string];
}

export type Topic = keyof Topics;

const CHANNEL = 'hango';
/** NOTIFY holds a database-wide lock until its commit, so hints are sent in batches, outside the writes' transactions. */
const BATCH_MS = 10;
const HINTS_PER_NOTIFY = 100;
const RECONNECT_MS = 200;
const PING_MS = 5000;
/** Takes the lock that shows this node to be alive. It is repeated as a ping, to notice a connection that died silently. */
const MARK_PRESENT = 'select pg_try_advisory_lock(hashtextextended($1, 0))';

/** A condition for whether a node's lock is free. It is once its bus connection closes, as when its process dies. */
export function nodeIsGone(nodeId: Sql): Sql {
  return sql`pg_try_advisory_xact_lock_shared(hashtextextended(${nodeId}::text, 0))`;
}

/**
 * Carries hints, which are notifications that something in the database changed: at once on this node, and by LISTEN
 * and NOTIFY to the others. A hint can be lost, so whoever waits for one also polls the database.
 */
export class Bus extends EventEmitter<Topics> {
  readonly nodeId: string = newId();
  readonly #unsent = new Set<string>();
  readonly #pinger = setInterval(() => this.#send(MARK_PRESENT, [this.nodeId]), PING_MS);
  #client: pg.Client | undefined;
  /** The driver takes one query at a time. After a failure this stays rejected, so nothing more goes to that client. */
  #sending: Promise<unknown> = Promise.resolve();
  #batchTimer: NodeJS.Timeout | undefined;
  #reconnectTimer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly url: string,
    private readonly log: Log,
  ) {
    super();
  }

  get connected(): boolean {
    return this.#client !== undefined;
  }

  /** Never rejects: it goes on trying in the background. */
  async connect(): Promise<void> {
    const client = new pg.Client({
      connectionString: this.url,
      application_name: 'hango bus',
      connectionTimeoutMillis: PING_MS,
      query_timeout: PING_MS,
    });
    client.on('error', (error) => this.#drop(client, error));
    client.on('notification', ({ payload = '' }) => this.#receive(payload));
    try {
      await client.connect();
      await client.query(`listen ${CHANNEL}`);
      await client.query(MARK_PRESENT, [this.nodeId]);
      this.#sending = Promise.resolve();
      if (this.#closed) await client.end();
      else this.#client = client;
    } catch {
      this.#retry(client);
    }
  }

  publish(topic: Topic, subject: string): void {
    this.emit(topic, subject);
    this.#unsent.add(`${topic}:${subject}`);
    this.#batchTimer ??= setTimeout(() => this.#notify(), BATCH_MS);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#pinger);
    clearTimeout(this.#reconnectTimer);
    this.#notify();
    const client = this.#client;
    this.#client = undefined;
    await this.#sending.catch(() => {});
    await client?.end();
  }

  #notify(): void {
    clearTimeout(this.#batchTimer);
    this.#batchTimer = undefined;
    const hints = [...this.#unsent];
    this.#unsent.clear();
    const payloads: string[] = [];
    while (hints.length > 0) payloads.push([this.nodeId, ...hints.splice(0, HINTS_PER_NOTIFY)].join(' '));
    if (payloads.length > 0) this.#send(`select pg_notify('${CHANNEL}', unnest($1::text[]))`, [payloads]);
  }

  #receive(payload: string): void {
    const [sender, ...hints] = payload.split(' ');
    if (sender === this.nodeId) return;
    for (const hint of hints) {
      const [topic, subject = ''] = hint.split(':');
      this.emit(topic as Topic, subject);
    }
  }

  #send(text: string, values?: unknown[]): void {
    const client = this.#client;
    if (!client) return;
    this.#sending = this.#sending.then(() => client.query(text, values));
    this.#sending.catch((error: unknown) => this.#drop(client, error));
  }

  #drop(client: pg.Client, err: unknown): void {
    if (client !== this.#client) return;
    this.#client = undefined;
    this.log.warn({ err }, 'lost the connection to PostgreSQL; reconnecting');
    this.#retry(client);
  }

  #retry(failed: pg.Client): void {
    failed.end().catch(() => {});
    if (!this.#closed) this.#reconnectTimer = setTimeout(() => void this.connect(), RECONNECT_MS);
  }
}
