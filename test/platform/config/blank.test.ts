import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseConfig, settings } from '../../../src/platform/config/config.ts';
import { loadEnvironment } from '../../../src/platform/config/env-file.ts';
import { scratchDir } from '../../support/postgres.ts';

const folder = scratchDir();
const file = join(folder, '.env');
const URL = 'postgres://127.0.0.1:1/hango';

test.each(['', ' ', '\r'])('a variable that is %j in the environment leaves the value in .env', (blank) => {
  const names = [...Object.keys(settings.shape), 'HTTPS_PROXY', 'OTEL_EXPORTER_OTLP_HEADERS'];
  const all = (value: string) => Object.fromEntries(names.map((name) => [name, value]));
  writeFileSync(file, names.map((name) => `${name}=kept\n`).join(''));
  expect(loadEnvironment(folder, { ...all(blank), HANGO_UNKNOWN: blank })).toEqual(all('kept'));
});

test.each([
  ['', `DATABASE_URL=${URL}`],
  [' ', `\uFEFFexport DATABASE_URL = "${URL}"\r\n`],
  ['', `A=1\rDATABASE_URL=${URL}\r`],
  [URL, 'DATABASE_URL='],
  [' ', ''],
  ['', 'DATABASE_URL= # later\r\n'],
  ['', 'DATABASE_URL=``'],
  ['', `# DATABASE_URL=${URL}`],
  ['', `TEST_DATABASE_URL=${URL}`],
])(
  'setup.sh and hango agree on whether there is a database, with %j in the environment and %j in .env',
  (value, text) => {
    writeFileSync(file, text);
    const env = { PATH: process.env.PATH, DATABASE_URL: value };
    const [definition] = /^has_database_url\(\) \{.*?^\}/ms.exec(readFileSync('scripts/setup.sh', 'utf8'))!;
    const { status } = spawnSync('sh', ['-euc', `${definition}\nhas_database_url`], { cwd: folder, env });
    expect(status).toBe(parseConfig(loadEnvironment(folder, env)).databaseUrl ? 0 : 1);
  },
);
