import type { Price } from '../../platform/config/values.ts';
import type { Tokens } from './tokens.ts';

interface Tariff extends Price {
  /** Everything costs `factor` times as much once the prompt is longer than `tokens`. */
  longPrompt?: { tokens: number; factor: number };
}

const rates = (input: number, output: number, cacheRead: number = input / 10): Price => ({ input, output, cacheRead });

/** Anthropic's list prices. Where the price of a cache read is not known, it is taken as a tenth of input. */
const LIST_PRICES: Record<string, Tariff> = {
  'claude-fable-5-2': rates(8, 40, 0.2),
  'claude-fable-5-1': rates(10, 50, 0.25),
  'claude-fable-5': rates(10, 50),
  'claude-opus-5-6': rates(4, 20, 0.2),
  'claude-opus-5-5': rates(4, 20, 0.2),
  'claude-opus-5': rates(5, 25),
  'claude-opus-4-8': rates(5, 25),
  'claude-opus-4-7': rates(5, 25),
  'claude-opus-4-6': rates(5, 25),
  'claude-opus-4-5': rates(5, 25),
  'claude-sonnet-5-6': rates(2, 10, 0.1),
  'claude-sonnet-5-5': rates(2, 10, 0.1),
  'claude-sonnet-5': rates(2, 10),
  'claude-sonnet-4-6': rates(3, 15),
  'claude-haiku-5-5': { ...rates(0.1, 0.5), longPrompt: { tokens: 100_000, factor: 5 } },
  'claude-haiku-4-5': rates(1, 5),
};

export const ANTHROPIC_MODELS: readonly string[] = Object.keys(LIST_PRICES);

/** Audio that is billed by its length is counted as input tokens, so that one kind of price serves every model. */
const TOKENS_A_SECOND = 10;

const perMinute = (usd: number): Price => rates((usd * 1e6) / (60 * TOKENS_A_SECOND), 0);

/** OpenAI's list prices. */
const TRANSCRIPTION_PRICES: Record<string, Tariff> = {
  'gpt-transcribe': perMinute(0.0045),
  'gpt-4o-transcribe': rates(6, 10),
  'gpt-4o-mini-transcribe': rates(3, 5),
  'whisper-1': perMinute(0.006),
};

export function audioTokens(seconds: number): Tokens {
  return { input: Math.ceil(seconds * TOKENS_A_SECOND), output: 0, cacheRead: 0, cacheWrite: 0 };
}

/** For the five-minute cache, the only one that hango writes. */
const CACHE_WRITE_FACTOR = 1.25;

export interface Cost {
  usd: number;
  /** The model has no known price, and was counted at the table's highest. */
  estimated: boolean;
}

export class Prices {
  readonly #table: Map<string, Tariff>;
  readonly #highest: Tariff;

  constructor(operators: Record<string, Price>) {
    this.#table = new Map(Object.entries({ ...LIST_PRICES, ...TRANSCRIPTION_PRICES, ...operators }));
    const highest = (rate: keyof Price): number => Math.max(...[...this.#table.values()].map((price) => price[rate]));
    this.#highest = rates(highest('input'), highest('output'), highest('cacheRead'));
  }

  knows(names: string[]): boolean {
    return this.#find(names) !== undefined;
  }

  isFree(name: string): boolean {
    const price = this.#find([name]);
    return price?.input === 0 && price.output === 0;
  }

  /** The first of `names` that has a price counts: a server may answer under another name than it was asked by. */
  costOf(names: string[], tokens: Tokens): Cost {
    const known = this.#find(names);
    const { input, output, cacheRead, longPrompt } = known ?? this.#highest;
    const prompt = tokens.input + tokens.cacheRead + tokens.cacheWrite;
    const factor = longPrompt && prompt > longPrompt.tokens ? longPrompt.factor : 1;
    const microdollars =
      (tokens.input + tokens.cacheWrite * CACHE_WRITE_FACTOR) * input +
      tokens.cacheRead * cacheRead +
      tokens.output * output;
    return { usd: roundUsd((microdollars * factor) / 1e6), estimated: !known };
  }

  /** A dated snapshot costs what its model does. */
  #find(names: string[]): Tariff | undefined {
    const candidates = names.flatMap((name) => [name, name.replace(/-\d{4}-?\d{2}-?\d{2}$/, '')]);
    return candidates.map((name) => this.#table.get(name)).find(Boolean);
  }
}

/** Drops the noise of floating point, far below what any call costs. */
export function roundUsd(usd: number): number {
  return Math.round(usd * 1e10) / 1e10;
}
