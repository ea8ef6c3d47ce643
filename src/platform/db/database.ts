import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import sql, { type Sql } from 'sql-template-tag';
import { codeOf, messageOf } from '../errors.ts';
import type { Log } from '../telemetry/log.ts';
import { clean, cleanJson } from '../text/text.ts';
import { DatabaseOutage, type OutageReason, outageReasonOf } from './outage.ts';

export { empty, join, raw, type Sql } from 'sql-template-tag';
export { sql };

/** The pool, or one transaction. */
export interface Db {
  rows<Row = never>(query: Sql): Promise<Row[]>;
  /** Inside a transaction, joins it. */
  transaction<T>(work: (db: Db) => Promise<T>): Promise<T>;
  /** Runs `action` once what has been written so far is visible to others. */
  afterCommit(action: () => void): void;
}

export interface Database extends Db {
  readonly url: string;
  /** Rejects if PostgreSQL is read-only, has no room, or has just refused a write for lack of room. Changes nothing. */
  checkWritable(): Promise<void>;
  close(): Promise<void>;
}

/** A parameter for a `json` or `jsonb` column; null and undefined become SQL's NULL. */
export function json(value: unknown): string | null {
  return value === null || value === undefined ? null : cleanJson(value);
}

/**
 * Has each connection keep the statement and its plan. This is for the few statements on the way of every turn, which
 * take longer to plan than to run. Any other is planned each time, for its values and its tables' present size.
 */
export function prepared(query: Sql): Sql {
  return Object.assign(query, { isPrepared: true });
}

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.NUMERIC, Number);

const SESSION_SETTINGS = `set timezone = 'UTC'; set idle_in_transaction_session_timeout = '3s'`;

const QUERY_TIMEOUT_MS = 10_000;
const LOG_EVERY_MS = 60_000;
/** A hosted database can be over its quota and still pass the probe, so a refused write counts for this long. */
const FULL_FOR_MS = 3000;

/** `isDiskFull` is for a server whose disk can be seen from here: a full disk can crash it, and is then the cause to report. */
export function openDatabase(url: string, log: Log, isDiskFull: () => boolean = () => false): Database {
  const pool = new pg.Pool({
    connectionString: url,
    types,
    // Each is a process of 18 to 26 MB.
    max: 7,
    min: 1,
    // A plan that was kept from when a table was tiny goes with its connection.
    maxUses: 5000,
    idleTimeoutMillis: 5000,
    connectionTimeoutMillis: 5000,
    // A connection can die in silence, as after a failover.
    query_timeout: QUERY_TIMEOUT_MS,
    keepAlive: true,
    application_name: 'hango',
    // oxlint-disable-next-line typescript/no-misused-promises -- the pool awaits this hook, though its type says void
    onConnect: async (client) => {
      // A connection that breaks while checked out also fails its query, which is where it is handled.
      client.on('error', () => {});
      await client.query(SESSION_SETTINGS);
    },
  });
  pool.on('error', (err) => log.debug({ err }, 'an idle database connection was dropped'));
  dropSilentTogether(pool);
  const connections = new Connections(pool, log, isDiskFull);
  return {
    url,
    rows: (query) => connections.use((connection) => execute(connection, query)),
    transaction: (work) => connections.use((connection) => transact(connection, work)),
    afterCommit: (action) => action(),
    checkWritable: async () => {
      connections.throwIfRecentlyFull();
      await connections.use((connection) => transact(connection, probeWrite));
    },
    close: () => pool.end(),
  };
}

/** A read-only server refuses the delete. The count spills to a temporary file, for which a full disk has no room. */
async function probeWrite(tx: Db): Promise<void> {
  await tx.rows(sql`delete from leaders where false`);
  await tx.rows(sql`set local work_mem = '64kB'`);
  await tx.rows(sql`select count(*) from generate_series(1, 5000)`);
}

/** When one connection times out, those that have been silent for as long go too, or each would cost its own timeout. */
function dropSilentTogether(pool: pg.Pool): void {
  const heardAt = new Map<pg.PoolClient, number>();
  pool.on('remove', (client) => heardAt.delete(client));
  pool.on('release', (error, client) => {
    const now = performance.now();
    if (!error) heardAt.set(client, now);
    else if (messageOf(error) === 'Query read timeout')
      for (const [other, at] of heardAt) if (now - at >= QUERY_TIMEOUT_MS) other.connection.stream.destroy();
  });
}

interface Connection {
  query<Row>(statement: pg.QueryConfig): Promise<Row[]>;
  /** The error after which the connection must not be used again. */
  broken?: Error;
}

/** Lends the pool's connections, and turns the driver's errors into a `DatabaseOutage` where they are one. */
class Connections {
  readonly #loggedAt = new Map<OutageReason, number>();
  #lastFull: { outage: DatabaseOutage; at: number } | undefined;

  constructor(
    private readonly pool: pg.Pool,
    private readonly log: Log,
    private readonly isDiskFull: () => boolean,
  ) {}

  throwIfRecentlyFull(): void {
    if (this.#lastFull && performance.now() - this.#lastFull.at < FULL_FOR_MS) throw this.#lastFull.outage;
  }

  async use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const client = await this.pool.connect().catch((error: unknown) => {
      throw this.#outage(this.pool.ending ? 'closed' : (outageReasonOf(error) ?? 'unreachable'), error);
    });
    const send = async <Row>(statement: pg.QueryConfig): Promise<Row[]> => {
      if (connection.broken) throw connection.broken;
      try {
        return (await client.query(statement)).rows as Row[];
      } catch (error) {
        const reason = outageReasonOf(error);
        if (!reason) throw error;
        const outage = this.#outage(reason, error);
        // A read-only session stays so, while a new one may reach the new primary or get the new setting.
        if (reason === 'unreachable' || reason === 'read_only') connection.broken = outage;
        throw outage;
      }
    };
    // Work in a transaction may start several queries at once, but the driver takes one at a time.
    let previous: Promise<unknown> = Promise.resolve();
    const connection: Connection = {
      query: <Row>(statement: pg.QueryConfig) => {
        const rows = previous.then(() => send<Row>(statement));
        previous = rows.catch(() => {});
        return rows;
      },
    };
    try {
      return await work(connection);
    } finally {
      client.release(connection.broken);
    }
  }

  /** Logs each kind of outage once a minute, because callers retry without logging. */
  #outage(symptom: OutageReason, cause: unknown): DatabaseOutage {
    const reason = symptom === 'unreachable' && this.isDiskFull() ? 'full' : symptom;
    const err = new DatabaseOutage(reason, cause);
    const now = performance.now();
    if (reason === 'full') this.#lastFull = { outage: err, at: now };
    if (reason !== 'closed' && now - (this.#loggedAt.get(reason) ?? -Infinity) >= LOG_EVERY_MS) {
      this.#loggedAt.set(reason, now);
      this.log.warn({ err, reason }, 'PostgreSQL could not do its work');
    }
    return err;
  }
}

const statementNames = new Map<string, string>();

function statementOf(query: Sql): pg.QueryConfig {
  const { text, values } = query;
  if ('isPrepared' in query && !statementNames.has(text)) statementNames.set(text, `s${statementNames.size}`);
  const name = statementNames.get(text);
  return { name, text, values: values.map((value) => (typeof value === 'string' ? clean(value) : value)) };
}

/** A failure may lie in the connection's prepared statements, as after a migration, so the connection is replaced. */
function execute<Row>(connection: Connection, query: Sql): Promise<Row[]> {
  return connection.query<Row>(statementOf(query)).catch((error: Error) => {
    connection.broken = error;
    throw error;
  });
}

async function transact<T>(connection: Connection, work: (db: Db) => Promise<T>): Promise<T> {
  const actions: (() => void)[] = [];
  let open = true;
  const db: Db = {
    // Work that outlives its transaction must not reach a connection that someone else has by now.
    rows: (query) =>
      open ? connection.query(statementOf(query)) : Promise.reject(new Error('the transaction has ended')),
    transaction: (inner) => inner(db),
    afterCommit: (action) => actions.push(action),
  };
  try {
    await connection.query({ text: 'begin' });
    const result = await work(db).finally(() => {
      open = false;
    });
    await connection.query({ text: 'commit' });
    for (const action of actions) action();
    return result;
  } catch (error) {
    await connection.query({ text: 'rollback' }).catch((failure: Error) => (connection.broken = failure));
    throw error;
  }
}

/** For a statement that always returns one row. */
export async function one<Row>(db: Db, query: Sql): Promise<Row> {
  const [row] = await db.rows<Row>(query);
  if (row === undefined) throw new Error('a statement that always returns a row returned none');
  return row;
}

export function isUniqueViolation(error: unknown): boolean {
  return codeOf(error) === '23505';
}

/** Whether PostgreSQL was out of reach, could not write or gave up on the transaction, so that a retry may succeed. */
export function isOutage(error: unknown): error is DatabaseOutage {
  return error instanceof DatabaseOutage;
}

/** Repeats `work` until PostgreSQL is back or `signal` aborts. A failed try may have committed, so `work` must be idempotent. */
export async function throughOutage<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  for (let delay = 20; ; delay = Math.min(delay * 2, 500)) {
    try {
      return await work();
    } catch (error) {
      if (!isOutage(error) || error.reason === 'closed' || signal.aborted) throw error;
      await sleep(delay);
    }
  }
}

/** An error handler for background work. It is quiet about an outage, which the pool has logged. */
export function reportTo(log: Log, message: string): (error: unknown) => void {
  return (err) => log[isOutage(err) ? 'debug' : 'error']({ err }, message);
}
