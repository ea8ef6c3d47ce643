import { delimiter } from 'node:path';
import { smokeScenarios } from './scenarios.ts';

const { env } = process;
if (env.HANGO_TEST_CLAUDE_CLI !== '1') throw new Error('This uses a real subscription. Run it with `npm run smoke`.');

smokeScenarios({
  // The caller's home and sign-in, but no setting that would reach their own hango, its database or their API key.
  ...Object.fromEntries(Object.entries(env).filter(([name]) => !/^(HANGO_|ANTHROPIC_|DATABASE_URL$)/.test(name))),
  // npm puts the pinned test copy of `claude` first.
  PATH: env.PATH?.split(delimiter)
    .filter((folder) => !folder.endsWith('node_modules/.bin'))
    .join(delimiter),
  HANGO_CLAUDE_CLI_PATH: env.HANGO_CLAUDE_CLI_PATH ?? 'claude',
});
