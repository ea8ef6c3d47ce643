import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratchDir } from '../test/support/postgres.ts';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** Safeguards that can be cut out of the private build, to show that the checker notices. */
export const BREAKAGES = {
  fence: { file: 'core/runs/queue/fence.js', from: / and attempt = \$\{attempt\} and status = 'running'/g, to: '' },
  idempotency: { file: 'core/tools/toolbox.js', from: /claim\.attempt === 1 \?/g, to: 'true ?' },
};

export type Breakage = keyof typeof BREAKAGES;

/** A folder with a build of hango, which a rebuild meanwhile does not touch. */
export function copyBuild(breakage: Breakage | undefined): string {
  const build = scratchDir();
  // One file for each source, unlike the bundle, so that a safeguard can be found and the nodes can add tools.
  execFileSync(join(ROOT, 'node_modules/.bin/tsc'), ['--noCheck', '--noResolve', '--outDir', join(build, 'dist')], {
    cwd: ROOT,
  });
  for (const name of ['migrations', 'package.json', 'dist/workers'])
    cpSync(join(ROOT, name), join(build, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(build, 'node_modules'));
  if (breakage) patch(build, breakage);
  return build;
}

function patch(build: string, breakage: Breakage): void {
  const { file, from, to } = BREAKAGES[breakage];
  const path = join(build, 'dist', file);
  const code = readFileSync(path, 'utf8');
  if (code.match(from)?.length !== 1)
    throw new Error(`Cannot break ${breakage}: dist/${file} must match ${from} exactly once. Update chaos/build.ts.`);
  writeFileSync(path, code.replace(from, to));
}
