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

# A pull request is checked out as a merge commit, whose first parent is its base.
pull_request_base() {
  git rev-parse --verify --quiet "$GITHUB_SHA^1" && return
  git fetch --quiet --no-tags --depth=2 origin "$GITHUB_SHA" && git rev-parse --verify --quiet "$GITHUB_SHA^1"
}

# Paths outside the checkout, such as bundles that an earlier step collected, have no earlier revision.
scans_pull_request() {
  [[ ${GITHUB_EVENT_NAME:-} == pull_request ]] && ! grep -qE '^[[:space:]]*(/|\.\.)' <<<"$INPUT_PATHS"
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
elif scans_pull_request; then
  if base=$(pull_request_base); then
    arguments+=("--since=$base")
  else
    echo "::warning::kdoctor cannot see the pull request's base, and misses addresses left behind; check out with fetch-depth: 2"
  fi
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
