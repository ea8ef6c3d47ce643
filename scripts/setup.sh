#!/bin/sh
# Installs and builds whatever is missing or out of date, and nothing else.
# With --serve, PostgreSQL is left out when DATABASE_URL names a server. With --no-postgres it always is.
# With --test, Chromium and LibreOffice are installed too.
set -eu
# Installing packages runs the `prepare` script, which leads back here.
[ -z "${SETTING_UP_HANGO:-}" ] || exit 0
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null 2>&1; }

# The same places as in src/platform/postgres/binaries.ts.
if [ "$(id -u)" = 0 ]; then
  conda_prefix=/opt/hango-postgresql sudo=
else
  conda_prefix=${HOME:-}/.local/share/hango-postgresql sudo=sudo
fi
has_postgres() (
  IFS=:
  for folder in $PATH /usr/lib/postgresql/*/bin /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin \
    "$conda_prefix/bin"; do
    [ -x "$folder/postgres" ] && [ -x "$folder/initdb" ] || continue
    case $("$folder/postgres" --version 2>/dev/null) in
      *'(PostgreSQL) 1'[5-9]* | *'(PostgreSQL) '[2-9][0-9]*) return 0 ;;
    esac
  done
  return 1
)

# As in src/platform/config/env-file.ts, a blank value is unset. The pattern's start allows for a byte order mark.
has_database_url() {
  { printf 'DATABASE_URL=%s\n' "${DATABASE_URL:-}" && cat .env 2>/dev/null; } | LC_ALL=C tr '\r' '\n' |
    LC_ALL=C grep -Eq '^[^#=[:alnum:]_]*(export[^#=[:alnum:]_]+)?DATABASE_URL[^#=[:alnum:]_]*=[^#[:alnum:]]*[[:alnum:]]'
}

install_postgres() {
  echo 'Installing PostgreSQL…'
  if has apt-get && has "${sudo:-env}"; then
    $sudo apt-get update -qq || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql && has_postgres && return
  fi
  if has brew; then brew install postgresql@17 && has_postgres && return; fi
  for conda in micromamba mamba conda; do
    has $conda || continue
    $conda create -y -q -p "$conda_prefix" --override-channels -c conda-forge 'postgresql>=15' && has_postgres && return
  done
  echo 'Could not install PostgreSQL. Install version 15 or later (https://www.postgresql.org/download/) and put' \
    'its bin folder on PATH.'
  return 1
}

# Takes a program's command, its Homebrew cask and its Debian packages.
install_for_tests() {
  program=$1 cask=$2
  shift 2
  has "$program" && return
  echo "Installing $cask…"
  if has apt-get && has "${sudo:-env}"; then
    $sudo apt-get update -qq || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" && return
  fi
  if has brew; then brew install --cask "$cask" && return; fi
  echo "Could not install $cask, so the tests that use it will fail. Install it, with $program on PATH."
}

# npm lists what it has installed in node_modules/.package-lock.json.
has_packages() {
  [ -f node_modules/.package-lock.json ] && [ -x node_modules/.bin/tsc ] || return 1
  [ -z "$(find package-lock.json -newer node_modules/.package-lock.json)" ] || node -e '
    const installed = require("./node_modules/.package-lock.json").packages;
    const wanted = Object.entries(require("./package-lock.json").packages).filter(([name]) => name);
    const fits = ([name, { version, optional }]) => (installed[name] ? installed[name].version === version : optional);
    process.exit(wanted.every(fits) ? 0 : 1);'
}

install_packages() {
  echo 'Installing packages…'
  # `npm ci` empties node_modules first, under the feet of any hango that is running from it.
  if [ -f node_modules/.package-lock.json ]; then set -- install --no-save; else set -- ci; fi
  # `npm install --global GIT_URL` hands its settings down to this.
  SETTING_UP_HANGO=1 npm "$@" --include=dev --no-audit --global=false
}

is_built() {
  [ -f dist/.built ] && [ -z "$(find src console tsconfig.json package-lock.json -newer dist/.built)" ]
}

# Standard output belongs to the command that follows.
exec >&2
# To build a global package from git, npm links it to the temporary clone, and so wrecks its own installation.
if [ -n "${_PACOTE_NO_PREPARE_:-}" ] && [ "${npm_config_global_prefix:-}/lib/node_modules/hango" -ef . ]; then
  echo 'To install hango globally from git, add --install-links to the npm command.'
  exit 1
fi
# Set-ups that start together take turns, and the later ones find the work done.
if has flock; then exec 9<scripts && flock 9; fi

has_packages || install_packages 9<&-
case ${1:-} in
  --no-postgres) ;;
  --serve) has_database_url || has_postgres || install_postgres 9<&- ;;
  *) has_postgres || install_postgres 9<&- ;;
esac
if [ "${1:-}" = --test ]; then
  install_for_tests chromium chromium chromium 9<&-
  install_for_tests soffice libreoffice libreoffice-writer-nogui libreoffice-calc-nogui 9<&-
fi
is_built || sh scripts/build.sh
