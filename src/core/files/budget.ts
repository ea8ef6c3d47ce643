// Which of a conversation's files one request shows. The rest are named, and the model can open them again.

export interface Cost {
  bytes: number;
  /** Pictures, and pages of a PDF that is sent as it is. */
  pictures: number;
  /** In bytes of UTF-8. */
  text: number;
}

/**
 * Well within every provider's limits, the lowest of which are 100 pictures and 32 MB. The limit on bytes is lower
 * because a request is encoded on the main thread.
 */
export const REQUEST_LIMITS: Cost = { bytes: 6_000_000, pictures: 40, text: 510_000 };

export interface Candidate {
  runId: string | null;
  cost: Cost;
  /** Only the start of a long file would be shown, and the model can read on by itself. */
  isStart: boolean;
}

/**
 * The candidates to show, given oldest first. Leaving one out changes the prompt from there on, which empties the
 * prompt cache. So the choice depends only on what came earlier, and when it has to make room, it frees half.
 */
export function chooseShown<Item extends Candidate>(candidates: readonly Item[]): Item[] {
  let shown: Item[] = [];
  for (const next of candidates) {
    const isEarlier = (item: Item | undefined): boolean => item !== undefined && item.runId !== next.runId;
    if (!fits([next], 1)) continue;
    // The talk has moved on to another long file.
    if (next.isStart) shown = shown.filter((item) => !(item.isStart && isEarlier(item)));
    shown.push(next);
    if (fits(shown, 1)) continue;
    while (isEarlier(shown[0]) && !fits(shown, 0.5)) shown.shift();
    while (!fits(shown, 1)) shown.shift();
  }
  return shown;
}

function fits(items: readonly Candidate[], share: number): boolean {
  return (['bytes', 'pictures', 'text'] as const).every(
    (measure) => items.reduce((sum, { cost }) => sum + cost[measure], 0) <= REQUEST_LIMITS[measure] * share,
  );
}
