#!/bin/sh
# Compiles src/ to dist/. Each file is replaced in one step, so a hango that starts meanwhile reads no half of one.
set -eu
cd "$(dirname "$0")/.."

# Created first: a source that changes during the build is then newer than the build.
draft=$(mkdir -p dist && mktemp -d dist/.draft.XXXXXX)
trap 'rm -rf "$draft"' EXIT
: >"$draft/.built"

# Types are checked by `npm run typecheck`; not loading them makes this twice as quick.
node_modules/.bin/tsc --noCheck --noResolve --outDir "$draft"
node -e '
  const { chmodSync, mkdirSync, readdirSync, renameSync, rmSync } = fs;
  const draft = process.argv[1];
  const scripts = (folder) => readdirSync(folder, { recursive: true }).filter((file) => /^[^.].*\.js$/.test(file));
  const built = scripts(draft);
  for (const file of built) {
    if (file === "main.js") chmodSync(`${draft}/${file}`, 0o755);
    mkdirSync(path.dirname(`dist/${file}`), { recursive: true });
    renameSync(`${draft}/${file}`, `dist/${file}`);
  }
  for (const file of scripts("dist")) if (!built.includes(file)) rmSync(`dist/${file}`, { force: true });
' "$draft"
mv "$draft/.built" dist/.built
