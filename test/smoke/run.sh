#!/bin/sh
# Plays the smoke scenarios on the caller's own signed-in `claude`.
set -eu
if [ "${HANGO_TEST_CLAUDE_CLI:-}" != 1 ]; then
  echo 'The smoke test sends about twenty requests through your signed-in `claude`, which count against your subscription.' >&2
  echo 'To agree, run: HANGO_TEST_CLAUDE_CLI=1 npm run smoke' >&2
  exit 2
fi

cd "$(dirname "$0")/../.."
sh scripts/setup.sh
# A short temporary folder keeps socket paths within their limit.
TMPDIR=/tmp PATH=$PATH:$HOME/.local/share/hango-postgresql/bin \
  exec node_modules/.bin/vitest run --config test/smoke/vitest.config.ts
