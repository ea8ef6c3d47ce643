import type { Cell } from '../../core/files/file.ts';
import type { HostRequest } from './host.ts';

/** What the engine calls once the code has ended. */
export interface Hooks {
  printValue(value: unknown): void;
  /** JSON of the message and the stack of what the code has thrown. */
  describeError(error: unknown): string;
}

/**
 * Sets up the globals that code can use. The source of this function is run inside the sandbox, so it can use nothing
 * from outside itself but its arguments and the language's own globals.
 */
export function installGlobals(askHost: (json: string) => string, inspect: (value: unknown) => string): Hooks {
  const { parse, stringify } = JSON;
  const ask = <Reply>(request: HostRequest): Reply => parse(askHost(stringify(request))) as Reply;
  const show = (value: unknown): string => (typeof value === 'string' ? value : inspect(value));
  const isRecord = (value: unknown): value is Record<string, unknown> =>
    Object.prototype.toString.call(value) === '[object Object]';

  function log(...values: unknown[]): void {
    const [first, ...rest] = values;
    const fill = (mark: string): string => (rest.length > 0 ? show(rest.shift()) : mark);
    const start = typeof first === 'string' ? first.replace(/%[sdifoO]\b/g, fill) : inspect(first);
    const text = values.length > 0 ? [start, ...rest.map(show)].join(' ') : '';
    // This is still far past the cap on output. Copying a huge text whole would pass the cap on memory first.
    ask({ type: 'print', text: text.slice(0, 1_000_000) });
  }

  function table(data: unknown): void {
    if (Array.isArray(data) && data.length > 0) for (const row of data) log(row);
    else log(data);
  }

  /** Adds properties whose values are fetched when they are first used. */
  function withLazy<Base extends object>(base: Base, loaders: Record<string, () => unknown>): Base {
    for (const [key, load] of Object.entries(loaders)) {
      let value: unknown;
      const set = (other: unknown): unknown => (value = other);
      Object.defineProperty(base, key, { enumerable: true, get: () => (value ??= load()), set });
    }
    return base;
  }

  function fileOf(name: string, file: number): object {
    const text = (): string => ask({ type: 'text', file });
    const sheets = ask<string[] | null>({ type: 'sheets', file })?.map((title, sheet) =>
      withLazy<{ name: string; rows?: Cell[][] }>({ name: title }, { rows: () => ask({ type: 'rows', file, sheet }) }),
    );
    if (sheets) return withLazy({ name }, { text, rows: () => sheets[0]?.rows ?? [], sheets: () => sheets });
    function get(): never {
      throw new TypeError(
        `files[${file}] is not a spreadsheet or CSV file, so it has no rows or sheets. Use its text.`,
      );
    }
    return Object.defineProperties(withLazy({ name }, { text }), { rows: { get }, sheets: { get } });
  }

  function cellOf(value: unknown, row: number): Cell {
    if (typeof value === 'string' || Number.isFinite(value)) return value as Cell;
    if (value === null || value === undefined) return null;
    if (typeof value === 'boolean') return String(value);
    if (typeof value === 'bigint') return String(value).length > 15 ? String(value) : Number(value);
    if (value instanceof Date)
      return value
        .toISOString()
        .replace(/(T00:00:00)?\.\d+Z$/, '')
        .replace('T', ' ');
    throw new TypeError(`saveFile: row ${row + 1} holds ${inspect(value)}, but a cell is text, a number or a date.`);
  }

  /** A list of objects becomes rows under their keys. */
  function rowsOf(list: unknown[]): Cell[][] {
    let rows = list;
    if (list.every(isRecord)) {
      const keys = [...new Set(list.flatMap((record) => Object.keys(record)))];
      rows = [keys, ...list.map((record) => keys.map((key) => record[key]))];
    }
    return Array.from(rows, (row, index) =>
      Array.from(Array.isArray(row) ? row : [row], (cell) => cellOf(cell, index)),
    );
  }

  function saveFile(name: unknown, content: unknown): void {
    if (typeof name !== 'string' || !name.trim() || !(typeof content === 'string' || Array.isArray(content)))
      throw new TypeError('saveFile takes a name, and then text or an array of rows.');
    ask({ type: 'save', name, content: typeof content === 'string' ? content : rowsOf(content) });
  }

  for (const [type, { prototype }] of [
    ['number', Number],
    ['bigint', BigInt],
  ] as const)
    prototype.toLocaleString = function (this: number | bigint, ...format: unknown[]): string {
      return ask({ type, value: String(this), format });
    };
  for (const method of ['toLocaleString', 'toLocaleDateString', 'toLocaleTimeString'] as const)
    Date.prototype[method] = function (this: Date, ...format: unknown[]): string {
      return ask({ type: 'date', value: this.getTime(), method, format });
    };

  const sortKeys = new Map<string, string>();
  /** Orders by letters first, and only then by accents and case. */
  function sortKey(text: string): string {
    let key = sortKeys.get(text);
    if (key === undefined) {
      const letters = text.toLowerCase().normalize('NFD').replaceAll('đ', 'd\u036f');
      key = `${letters.replace(/[\u0300-\u036f]/g, '')}\0${letters}\0${text.normalize()}`;
      sortKeys.set(text, key);
    }
    return key;
  }
  // Asking the host takes 20 µs, too long for sorting a large sheet, so it is asked only for a locale or options.
  String.prototype.localeCompare = function (this: string, other: unknown, ...format: unknown[]): number {
    if (format.length > 0) return ask({ type: 'compare', texts: [String(this), String(other)], format });
    const left = sortKey(String(this));
    const right = sortKey(String(other));
    return left < right ? -1 : Number(left > right);
  };

  const console = { log, error: log, warn: log, info: log, debug: log, dir: log, table };
  Object.assign(globalThis, { console, saveFile, files: ask<string[]>({ type: 'names' }).map(fileOf) });
  return {
    printValue: (value) => (value === undefined ? undefined : log(value)),
    describeError: (error) =>
      stringify(error instanceof Error ? [String(error), String(error.stack)] : [`Uncaught ${inspect(error)}`, '']),
  };
}
