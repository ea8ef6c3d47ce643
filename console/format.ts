import type { User } from './types.ts';

export function dollars(usd: number): string {
  return usd > 0 && usd < 0.01 ? '< $0.01' : usd.toLocaleString('en-US', { style: 'currency', currency: 'USD' });
}

export function when(time: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

export function nameOf(people: User[], id: string): string {
  return people.find((person) => person.id === id)?.name ?? 'Removed person';
}

export function totalCost(rows: { cost_usd: number }[]): number {
  return rows.reduce((sum, row) => sum + row.cost_usd, 0);
}
