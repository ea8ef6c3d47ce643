#!/bin/sh
# Builds dist/. Each file is replaced in one step, so a hango that starts meanwhile reads no half of one.
set -eu
cd "$(dirname "$0")/.."

# Created first: a source that changes during the build is then newer than the build.
draft=$(mkdir -p dist && mktemp -d dist/.draft.XXXXXX)
trap 'rm -rf "$draft"' EXIT
: >"$draft/.built"

with_require="import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);"

# A bundle starts in less than half the time of a thousand modules. Libraries that are seldom loaded stay outside it.
# It lies two folders deep, as the sources that look for migrations/ and package.json do.
node_modules/.bin/esbuild src/main.ts --outdir="$draft/server" --log-level=error \
  --bundle --splitting --format=esm --platform=node --target=node20 --minify-whitespace --line-limit=200 \
  --external:@opentelemetry/sdk-node --external:'@opentelemetry/exporter-*' \
  --external:'@modelcontextprotocol/*' --external:'@clack/*' --external:grammy --external:pino-pretty --external:postgrator \
  --external:'*-proxy-agent' --external:encoding-sniffer \
  --banner:js="$with_require"
printf '#!/usr/bin/env node\nimport "./server/main.js";\n' >"$draft/main.js"
chmod +x "$draft/main.js"

# What runs in worker processes: each file NAME.worker.ts, wherever it lies. Libraries that are large, or that have
# files of their own to load, stay outside.
node_modules/.bin/esbuild $(find src -name '*.worker.ts') --outdir="$draft/workers" --entry-names='[name]' --log-level=error \
  --bundle --splitting --format=esm --platform=node --target=node20 --banner:js="$with_require" \
  --external:sharp --external:heic-decode --external:@hyzyla/pdfium --external:'@jitl/quickjs-wasmfile-*' \
  --external:linkedom

node_modules/.bin/esbuild console/main.tsx console/main.css console/index.html console/icon.svg \
  --outdir="$draft/console" --log-level=error \
  --bundle --minify --format=esm --target=es2022 --loader:.html=copy --loader:.svg=copy

node -e '
  const { mkdirSync, readdirSync, renameSync, rmSync, statSync } = fs;
  const draft = process.argv[1];
  const filesIn = (folder) => readdirSync(folder, { recursive: true }).filter((file) => /^[^.].*\.\w+$/.test(file));
  const isEntry = (file) => Number(path.basename(file) === "main.js");
  for (const file of filesIn(draft).sort((a, b) => isEntry(a) - isEntry(b))) {
    mkdirSync(path.dirname(`dist/${file}`), { recursive: true });
    renameSync(`${draft}/${file}`, `dist/${file}`);
  }
  // The parts of the build before stay for a while, for a hango that is just loading them.
  for (const file of filesIn("dist")) if (statSync(`dist/${file}`).mtimeMs < Date.now() - 300_000) rmSync(`dist/${file}`);
' "$draft"
mv "$draft/.built" dist/.built
