# shellcheck shell=bash
# What every repair script stands on: progress, failure, waiting, and reading a static pod's flags.

set -Eeuo pipefail
umask 077
export LC_ALL=C

MANIFESTS=/etc/kubernetes/manifests
BACKUP=/var/backups/kdoctor-$PLAN

step() { printf '\n==> %s\n' "$1"; }
say() { printf '    %s\n' "$1"; }
have() { command -v "$1" >/dev/null; }

fail() {
  printf 'error: %s\n' "$1" >&2
  exit 1
}

# wait_until WHAT COMMAND...: on a timeout, shows what the command last said.
wait_until() {
  local what=$1 deadline=$((SECONDS + ${KDOCTOR_WAIT:-360})) output
  shift
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || fail "timed out waiting until $what. ${output: -400}"
    sleep 1
  done
  say "$what"
}

# flag POD NAME: the value of --NAME in a static pod's manifest. The last one wins, as it does for the program.
flag() {
  sed -n -E "s/^ *- +[\"']?--$2=([^\"']*)[\"']? *\$/\\1/p" "$MANIFESTS/$1.yaml" | tail -n 1
}

report_outcome() {
  local status=$?
  [[ -z ${SCRATCH:-} ]] || rm -rf "$SCRATCH"
  if ((status == 0)); then
    printf '\nDone on %s.\n' "$NODE"
  elif [[ -z ${BACKED_UP:-} ]]; then
    printf 'Nothing was changed.\n' >&2
  else
    printf 'Stopped part way. Run this script again to finish.\n' >&2
  fi
  [[ -z ${BACKED_UP:-} ]] || printf 'The backup is in %s. To go back: bash %q --undo\n' "$BACKUP" "$0"
}

# Runs the script's `repair` function, or undoes it.
main() {
  ((EUID == 0)) || fail "run this script as root"
  trap report_outcome EXIT
  trap 'exit 130' INT TERM HUP
  SCRATCH=$(mktemp -d)
  case ${1:-} in
    '') repair ;;
    --undo) undo ;;
    *) fail "usage: $0 [--undo]" ;;
  esac
}
