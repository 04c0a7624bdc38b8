#!/bin/sh
# @SUMMARY@
#
# This only unpacks kdoctor and runs `kdoctor repair` with the plan below. It checks before it changes anything, and
# can run again. With --undo it goes back.
set -eu

main() {
  case "$*" in
    '' | --undo) ;;
    *) fail "usage: $0 [--undo]" ;;
  esac
  [ "$(id -u)" = 0 ] || fail "run this script as root"
  folder=
  trap 'rm -rf "$folder"' EXIT
  trap 'exit 130' INT TERM HUP

  # A hardened node lets no program run from /tmp.
  kdoctor=kdoctor
  for parent in "${TMPDIR:-/tmp}" /var/lib; do
    rm -rf "$folder"
    folder=$(mktemp -d "$parent/kdoctor.XXXXXX") || continue
    if program | base64 -d | gzip -d >"$folder/kdoctor" && chmod 700 "$folder/kdoctor" && repairs "$folder/kdoctor"; then
      kdoctor=$folder/kdoctor
      break
    fi
  done
  repairs "$kdoctor" || fail "the kdoctor in this script cannot run on this node. Install one that can, and run it again"
  plan >"$folder/plan.json"
  "$kdoctor" repair --yes --turn "$folder/plan.json" "$@"
}

repairs() { "$1" repair --help >/dev/null 2>&1; }

fail() {
  echo "kdoctor: $1" >&2
  exit 2
}

plan() {
  cat <<'END OF PLAN'
@PLAN@
END OF PLAN
}

program() {
  cat <<'END OF PROGRAM'
@PROGRAM@
END OF PROGRAM
}

main "$@" </dev/null
