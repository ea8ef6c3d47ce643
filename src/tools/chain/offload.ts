import { truncate } from '../../common/text.ts';
import { throughOutage } from '../../db/database.ts';
import { PAGE_SIZE, storeResult } from '../../sessions/result-pages.ts';
import { readResultTool, showPage } from '../builtin/read-result.ts';
import type { Handler } from './middleware.ts';

/** Leaves room for the line under a page, so that a page is never offloaded again. */
const LONGEST_INLINE = PAGE_SIZE + 4000;

/** Gives the model the first page of a long result, and keeps the rest for `read_result`. */
export function offload(next: Handler): Handler {
  return async (call) => {
    const outcome = await next(call);
    if (outcome === 'suspended' || call.tool.native || outcome.text.length <= LONGEST_INLINE) return outcome;
    if (!call.offered.has(readResultTool.name)) {
      return {
        ...outcome,
        text: `${truncate(outcome.text, PAGE_SIZE)}\n[Cut short: the result has ${outcome.text.length} characters.]`,
      };
    }
    const { db, actor, run, signal } = call.context;
    const store = (): ReturnType<typeof storeResult> => storeResult(db, actor, run.sessionId, outcome);
    // An outside call is never made again, so its result waits here for the database; the others are retried whole.
    return {
      ...outcome,
      text: showPage(await (call.tool.effect === 'outside' ? throughOutage(signal, store) : store())),
    };
  };
}
