// Which of a conversation's files one request shows. The rest are named, and the model can open them again.

export interface Cost {
  bytes: number;
  /** Pictures, and pages of a PDF that is sent as it is. */
  pictures: number;
  /** In bytes of UTF-8. */
  text: number;
}

/**
 * The providers' lowest limits are 100 pictures and 32 MB. These are lower because a request is encoded on the main
 * thread, and every turn pays for it.
 */
export const REQUEST_LIMITS: Cost = { bytes: 6_000_000, pictures: 40, text: 510_000 };

export interface Candidate {
  runId: string | null;
  cost: Cost;
  /** A long or heavy document, which the model can open again by itself. */
  isLarge: boolean;
}

/**
 * The candidates to show, given oldest first. Leaving one out changes the prompt from there on, which empties the
 * prompt cache. So the choice depends only on what came earlier, and when it has to make room, it frees half.
 * `crowdedBy` is the last candidate for which it had to.
 */
export function chooseShown<Item extends Candidate>(candidates: readonly Item[]): { shown: Item[]; crowdedBy?: Item } {
  let shown: Item[] = [];
  let crowdedBy: Item | undefined;
  for (const next of candidates) {
    const isEarlier = (item: Item | undefined): boolean => item !== undefined && item.runId !== next.runId;
    if (!fits([next])) continue;
    // The talk has moved on to another large document.
    if (next.isLarge) shown = shown.filter((item) => !(item.isLarge && isEarlier(item)));
    shown.push(next);
    if (fits(shown)) continue;
    crowdedBy = next;
    while (isEarlier(shown[0]) && !fits(shown, 0.5)) shown.shift();
    while (!fits(shown)) shown.shift();
  }
  return { shown, crowdedBy };
}

export function fits(items: readonly Pick<Candidate, 'cost'>[], share: number = 1): boolean {
  return (['bytes', 'pictures', 'text'] as const).every(
    (measure) => items.reduce((sum, { cost }) => sum + cost[measure], 0) <= REQUEST_LIMITS[measure] * share,
  );
}
