#!/bin/sh
# Sets up, then runs a command with a scratch home and none of the caller's keys or settings.
set -eu
cd "$(dirname "$0")/.."
sh scripts/setup.sh

scratch=$(mktemp -d /tmp/hango.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP
mkdir "$scratch/home" "$scratch/tmp"

# Last comes the PostgreSQL that setup.sh may have put in the real home.
PATH=$PWD/node_modules/.bin:$PATH:${HOME:-}/.local/share/hango-postgresql/bin
[ -t 1 ] || NO_COLOR=1
env -i PATH="$PATH" HOME="$scratch/home" TMPDIR="$scratch/tmp" LANG=C.UTF-8 \
  ${TERM:+"TERM=$TERM"} ${CI:+"CI=$CI"} ${NO_COLOR:+"NO_COLOR=$NO_COLOR"} "$@"
