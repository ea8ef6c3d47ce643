/**
 * Writes any value on one line, much as it would be written in code. The source of this function is run inside the
 * sandbox, so it can use nothing from outside itself but the language's own globals.
 */
export function inspect(root: unknown): string {
  const DEEPEST = 20;
  const ancestors: object[] = [];

  function show(value: unknown): string {
    if (typeof value === 'string') return JSON.stringify(value);
    if (typeof value === 'function') return `[Function ${value.name || 'anonymous'}]`;
    if (typeof value !== 'object' || value === null) return String(value);
    if (ancestors.includes(value)) return '[Circular]';
    if (ancestors.length === DEEPEST) return '[…]';
    ancestors.push(value);
    const text = showObject(value);
    ancestors.pop();
    return text;
  }

  function showObject(value: object): string {
    const list = (items: Iterable<unknown>): string => Array.from(items, show).join(', ');
    if (value instanceof Error || value instanceof RegExp) return String(value);
    if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'Invalid Date' : value.toISOString();
    if (value instanceof Promise) return '[Promise: await it]';
    if (value instanceof Set) return `Set {${list(value)}}`;
    if (value instanceof Map) return `Map {${Array.from(value, (entry) => entry.map(show).join(' => ')).join(', ')}}`;
    if (Symbol.iterator in value) {
      // Printing an iterator would use it up.
      return 'next' in value ? '[Iterator: spread it into an array]' : `[${list(value as Iterable<unknown>)}]`;
    }
    const fields = Object.keys(value).map((key) => {
      // A getter is not called, so that printing `files` does not print all that they hold.
      const property = Object.getOwnPropertyDescriptor(value, key) ?? {};
      const text = 'value' in property ? show(property.value) : '[…]';
      return `${/^[\p{L}\d_$]+$/u.test(key) ? key : JSON.stringify(key)}: ${text}`;
    });
    return `{${fields.join(', ')}}`;
  }

  return show(root);
}
