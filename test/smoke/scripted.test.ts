import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { smokeScenarios } from './scenarios.ts';

smokeScenarios();

test('the run on a real subscription refuses to start unasked, and says why', () => {
  const { status, stderr } = spawnSync('/bin/sh', [join(import.meta.dirname, 'run.sh')], { env: {}, encoding: 'utf8' });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/subscription.*HANGO_TEST_CLAUDE_CLI=1/s)]);
});
