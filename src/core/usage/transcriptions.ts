import { NIL } from 'uuid';
import type { Config } from '../../platform/config/config.ts';
import { type Db, sql } from '../../platform/db/database.ts';
import type { Failure } from '../../platform/errors.ts';
import type { Actor } from '../accounts/actor.ts';
import { budgetRefusal, readBudget } from './budget.ts';
import { Prices } from './prices.ts';
import { recordUsage } from './records.ts';
import { type Tokens, tokenColumns } from './tokens.ts';

interface Billing {
  config: Config;
  db: Db;
}

/** Why `payer` may not have a recording transcribed. A model that costs nothing is never refused. */
export async function transcriptionRefusal(
  { config, db }: Billing,
  payer: Actor,
  model: string,
): Promise<Failure | null> {
  if (new Prices(config.prices).isFree(model)) return null;
  return budgetRefusal(await readBudget(db, payer, config.monthlyBudgetUsd));
}

/** Counts towards the budgets. Recording the same `id` again does nothing. */
export async function recordTranscription(
  { config, db }: Billing,
  payer: Actor,
  { id, model, tokens }: { id: string; model: string; tokens: Tokens },
): Promise<void> {
  const { usd, estimated } = new Prices(config.prices).costOf([model], tokens);
  const record = {
    id,
    // A recording is transcribed before there is a run, and may never lead to one.
    run_id: NIL,
    provider: 'transcription',
    model,
    requested_model: model,
    ...tokenColumns(tokens),
    cost_usd: usd,
    estimated,
  };
  await db.rows(sql`with ${recordUsage(payer, [record], 0, sql`true`)} select`);
}
