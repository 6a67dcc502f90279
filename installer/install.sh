#!/bin/sh
# Installs snowpea for this user. Running it again upgrades or repairs the install.
#
#   installer/install.sh [SOURCE]            SOURCE is a git URL, perhaps with @TAG, or a folder
#   curl -fsSL .../install.sh | sh -s SOURCE
#
# SNOWPEA_SOURCE   the same as SOURCE; by default, the clone that holds this script or is here
# SNOWPEA_EXTRAS   such as desktop,browser
# SNOWPEA_BIN_DIR  where the command goes; by default ~/.local/bin
# PYTHON           the interpreter to use
set -eu

fail() {
  echo "snowpea: $*" >&2
  exit 1
}

is_clone() {
  grep -qs '^name = "snowpea-agent"' "$1/pyproject.toml"
}

is_on_path() {
  case ":$PATH:" in *":$1:"*) return 0 ;; esac
  return 1
}

# What pip and uv take. As a git URL, the install knows its commit, which `snowpea update` needs.
source_url() {
  if [ -d "$1" ]; then
    is_clone "$1" || fail "$1 is not a clone of snowpea"
    folder=$(CDPATH='' cd "$1" && pwd -P | sed 's/%/%25/g; s/ /%20/g; s/#/%23/g; s/@/%40/g; s/?/%3F/g')
    # uv cannot fetch from a shallow clone.
    if [ -e "$1/.git" ] && [ ! -e "$1/.git/shallow" ]; then printf git+; fi
    echo "file://$folder"
    return
  fi
  case "$1" in
    git+*) echo "$1" ;;
    *://*) echo "git+$1" ;;
    *@*:*) echo "git+ssh://${1%%:*}/${1#*:}" ;;
    *) fail "$1 is neither a folder nor a git URL" ;;
  esac
}

find_python() {
  if [ -n "${PYTHON:-}" ]; then
    set -- "$PYTHON"
  else
    set -- python3 python3.15 python3.14 python3.13 python3.12 python3.11 python
  fi
  for name; do
    if "$name" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      command -v "$name"
      return
    fi
  done
  fail "it needs Python 3.11 or later; install one, or name it in PYTHON"
}

identity_of() {
  "$1" -I -c 'import sys; print(sys.base_prefix, sys.version)' 2>/dev/null
}

check_extras() {
  for extra in $(echo "$1" | tr , ' '); do
    case $extra in desktop | browser) ;; *) fail "the extras are desktop and browser, not $extra" ;; esac
  done
}

bin_dir() {
  # The steps of a GitLab job share one shell, whose PATH no script can change.
  if [ -n "${CI:-}" ] && [ -z "${GITHUB_PATH:-}" ] && ! is_on_path "$HOME/.local/bin" &&
    is_on_path /usr/local/bin && [ -w /usr/local/bin ]; then
    echo /usr/local/bin
  else
    echo "$HOME/.local/bin"
  fi
}

run_pip() {
  "$environment/bin/python" -I -m pip --quiet --disable-pip-version-check "$@"
}

# The environment is kept, unless it is broken or another interpreter was asked for.
is_usable() {
  its=$(identity_of "$environment/bin/python") || return 1
  [ -z "${PYTHON:-}" ] || [ "$its" = "$(identity_of "$python")" ]
}

make_environment() {
  "$python" -I -m venv --clear "$environment" ||
    fail "$python cannot make an environment; install uv, or on Debian, python3-venv"
  # Python 3.11 adds setuptools, which would then run a hook whenever snowpea starts.
  run_pip uninstall --yes setuptools 2>/dev/null || :
}

install_package() {
  if command -v uv >/dev/null; then
    is_usable || uv venv --quiet --clear --no-config --python "$python" "$environment"
    uv pip install --quiet --no-config --compile-bytecode --python "$environment/bin/python" \
      --reinstall-package snowpea-agent "$1"
  else
    { is_usable && run_pip --version >/dev/null 2>&1; } || make_environment
    # pip takes an equal version number for the same code.
    [ ! -e "$environment/bin/snowpea" ] || run_pip install --force-reinstall --no-deps "$1"
    run_pip install "$1"
  fi
}

main() {
  case "$(uname -s)" in MINGW* | MSYS* | CYGWIN*) fail "native Windows is not supported; use WSL" ;; esac
  source=${1:-${SNOWPEA_SOURCE:-}}
  if [ -z "$source" ] && [ -f "$0" ] && is_clone "$(dirname "$0")/.."; then source=$(dirname "$0")/..; fi
  if [ -z "$source" ] && is_clone .; then source=.; fi
  [ -n "$source" ] || fail "name the git URL or clone to install from: sh -s URL, or SNOWPEA_SOURCE"
  command -v git >/dev/null || fail "it needs git"
  check_extras "${SNOWPEA_EXTRAS:-}"
  url=$(source_url "$source")
  url=$(echo "$url" | sed 's|^git+file:///|git+file://localhost/|') # older pips demand a host
  python=$(find_python)
  environment=${XDG_DATA_HOME:-$HOME/.local/share}/snowpea/venv
  bin=${SNOWPEA_BIN_DIR:-$(bin_dir)}
  case $bin in \~/*) bin=$HOME${bin#?} ;; esac # no shell expands the variables of a CI job

  echo "Installing snowpea into $environment" >&2
  install_package "snowpea-agent${SNOWPEA_EXTRAS:+[$SNOWPEA_EXTRAS]} @ $url"
  version=$("$environment/bin/snowpea" --version) || fail "what was installed does not start"
  mkdir -p "$bin"
  bin=$(CDPATH='' cd "$bin" && pwd)
  ln -sf "$environment/bin/snowpea" "$bin/snowpea"
  echo "Installed $version as $bin/snowpea"
  if [ -n "${GITHUB_PATH:-}" ]; then
    echo "$bin" >>"$GITHUB_PATH"
  elif ! is_on_path "$bin"; then
    echo "Add this to your shell's profile: export PATH=\"$bin:\$PATH\""
  fi
}

# Last, and with no input: piped into sh, a cut-off script does nothing, and pip cannot eat it.
main "$@" </dev/null
