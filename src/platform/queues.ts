/** Runs each key's work one at a time, in order. Different keys never wait for each other. */
export class Queues {
  readonly #ends = new Map<string, Promise<unknown>>();

  add<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#ends.get(key) ?? Promise.resolve()).then(work);
    const leave = (): boolean => this.#ends.get(key) === end && this.#ends.delete(key);
    const end: Promise<boolean> = result.then(leave, leave);
    this.#ends.set(key, end);
    return result;
  }
}
