// A hango node with two tools whose every effect can be counted. Its working folder is the private build.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';

const built = (file) => import(`${process.cwd()}/dist/${file}.js`);
const { startApp } = await built('app/app');
const { FEATURES } = await built('app/features');
const { parseConfig } = await built('platform/config/config');
const { sql } = await built('platform/db/database');
const { createLog } = await built('platform/telemetry/log');

/** Gives a fault the chance to fall between an effect and its result. */
const LINGER_MS = 25;

function countedTool(name, effect, act) {
  return {
    name,
    effect,
    description: 'Does one step of a job.',
    input: z.object({ step: z.string() }),
    async run({ step }, { db, run }) {
      await act(step, db);
      await sleep(LINGER_MS);
      return `Step ${step} done by ${run.id} in attempt ${run.attempt}.`;
    },
  };
}

const signalled = once(process, 'SIGTERM');
const tools = [
  countedTool('write_row', 'database', (step, db) => db.rows(sql`insert into chaos_effects values (${step})`)),
  countedTool('write_file', 'outside', (step) => appendFileSync(process.argv[2], `${step}\n`)),
];
const app = await startApp(parseConfig(process.env), await createLog('error'), [...FEATURES, { tools: () => tools }]);
console.log(`ready ${app.url}`);
await signalled;
await app.stop();
