/** Counts things by name. */
export class Tally extends Map<string, number> {
  static of(names: Iterable<string>): Tally {
    const tally = new Tally();
    for (const name of names) tally.add(name);
    return tally;
  }

  add(name: string): void {
    this.set(name, this.count(name) + 1);
  }

  count(name: string): number {
    return this.get(name) ?? 0;
  }

  override toString(): string {
    const names = [...this.keys()].sort();
    return names.map((name) => `${name} ${this.count(name)}`).join(', ') || 'none';
  }
}
