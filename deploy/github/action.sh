#!/bin/bash
# The step of action.yml. Inputs arrive as INPUT_* variables, so none is ever parsed as shell.
set -euo pipefail

finish() {
  echo "exit-code=$1" >>"$GITHUB_OUTPUT"
  exit "$1"
}

fail() {
  echo "kdoctor: $*" >&2
  finish 2
}

# add_lines PREFIX TEXT: an argument for each line that is not blank.
add_lines() {
  local line
  while read -r line; do
    [[ -z $line ]] || arguments+=("$1$line")
  done <<<"$2"
}

# has_commit REV: also if it takes a fetch.
has_commit() {
  git rev-parse --verify --quiet "$1^{commit}" ||
    { git fetch --quiet --no-tags --depth=1 origin "$1" && git rev-parse --verify --quiet "$1^{commit}"; }
}

first_parent() {
  git rev-parse --verify --quiet "$GITHUB_SHA^1" && return
  git fetch --quiet --no-tags --depth=2 origin "$GITHUB_SHA" && git rev-parse --verify --quiet "$GITHUB_SHA^1"
}

# from_event KEY: the commit under that key. A runner of one's own may have no jq.
from_event() {
  grep -oE "\"$1\": *\"[0-9a-f]+\"" "$GITHUB_EVENT_PATH" | grep -oE -m 1 '[0-9a-f]{40,}'
}

# Prints the revision that the event's change starts from, or nothing if the event is no change.
base_of_event() {
  local base
  case ${GITHUB_EVENT_NAME:-} in
    # It is checked out as a merge commit.
    pull_request) first_parent ;;
    # Here GitHub names the base itself.
    pull_request_target) has_commit "$GITHUB_SHA" ;;
    merge_group) base=$(from_event base_sha) && has_commit "$base" ;;
    push)
      base=$(from_event before) || return
      # A new branch has zeros there, and a forced push a commit that may be gone.
      if [[ $base == *[!0]* ]] && has_commit "$base"; then return; fi
      # The first commit of all is compared with the empty tree.
      if git cat-file commit "$GITHUB_SHA" | grep -q '^parent '; then first_parent; else git hash-object -t tree /dev/null; fi
      ;;
  esac
}

# Paths outside the checkout, such as bundles that an earlier step collected, have no earlier revision.
scans_checkout() {
  local top path
  top=$(git rev-parse --show-toplevel 2>/dev/null) || return
  while read -r path; do
    [[ -z $path || $(realpath -m -- "$path")/ != "$top"/* ]] || return 0
  done <<<"$INPUT_PATHS"
  return 1
}

# The first scan has decided the step and has logged any complaint, so of this one only the text counts.
write_summary() {
  local summary
  summary=$("$kdoctor" scan --format=markdown "${arguments[@]}" 2>/dev/null) || true
  if [[ -n $summary ]]; then
    printf '%s\n' "$summary" >>"$GITHUB_STEP_SUMMARY"
  else
    echo "::warning::this kdoctor wrote no Markdown for the job's summary"
  fi
}

sarif=$INPUT_SARIF_FILE
[[ -n $sarif && $sarif != *$'\n'* ]] || fail "sarif-file must be one path"
# With no path, kdoctor would scan the runner.
[[ $INPUT_PATHS == *[![:space:]]* ]] || fail "paths is empty"
[[ $INPUT_SUMMARY == true || $INPUT_SUMMARY == false ]] || fail "summary must be true or false"

arguments=("--fail-on=$INPUT_FAIL_ON")
case $INPUT_REQUIRE_COMPLETE in
  true) arguments+=(--require-complete) ;;
  false) ;;
  *) fail "require-complete must be true or false" ;;
esac
if [[ $INPUT_SINCE != auto ]]; then
  [[ $INPUT_SINCE == none ]] || add_lines --since= "$INPUT_SINCE"
elif scans_checkout; then
  base=$(base_of_event) || fail "cannot see the base of this change; check out with fetch-depth: 0, or set since"
  add_lines --since= "$base"
fi
add_lines --when= "${INPUT_WHEN// /}"
add_lines --baseline= "$INPUT_BASELINE"
add_lines --config= "$INPUT_CONFIG"
add_lines --rules= "$INPUT_RULES"
add_lines --path-prefix= "$INPUT_PATH_PREFIX"
arguments+=(--)
add_lines "" "$INPUT_PATHS"

kdoctor=$INPUT_BINARY
if [[ -z $kdoctor ]]; then
  kdoctor=$RUNNER_TEMP/kdoctor/bin/kdoctor
  bash "$GITHUB_ACTION_PATH/deploy/github/install.sh" "$RUNNER_TEMP/kdoctor" || finish 2
fi
command -v "$kdoctor" >/dev/null || fail "cannot run $kdoctor"

# A file left by an earlier step must not be uploaded as this scan's.
{ mkdir -p -- "$(dirname -- "$sarif")" && rm -f -- "$sarif"; } || fail "cannot write $sarif"
status=0
"$kdoctor" scan --format=sarif "--output=$sarif" "${arguments[@]}" || status=$?
[[ ! -s $sarif ]] || echo "sarif-file=$sarif" >>"$GITHUB_OUTPUT"
[[ $INPUT_SUMMARY == false || -z ${GITHUB_STEP_SUMMARY:-} || ! -s $sarif ]] || write_summary
finish "$status"
