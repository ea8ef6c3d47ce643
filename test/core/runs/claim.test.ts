import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Hango, startHango } from '../../support/hango.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango();
});
afterAll(() => hango.stop());

test('a run that is slow to load keeps its lease, and is executed once', async () => {
  const agent_id = await hango.agent();
  // Loading a run reads this table, and taking one does not.
  const blocker = new pg.Client(hango.env.DATABASE_URL);
  await blocker.connect();
  await blocker.query('begin; lock session_notes');
  const finished = hango.admin.run({ agent_id });
  const renewed = `select attempt from runs where status = 'running' and lease_until > claimed_at + interval '4 seconds'`;
  await expect.poll(() => hango.sql(renewed)).toEqual([{ attempt: 1 }]);
  await blocker.end();
  expect((await finished).status).toBe('succeeded');
  expect(hango.model.requests).toHaveLength(1);
});
