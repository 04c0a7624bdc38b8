#!/bin/bash
# Puts the action's own version of kdoctor at FOLDER/bin/kdoctor: the release's binary, or a build if there is none.
set -euo pipefail

folder=$1
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
tag=v$version
repository=${GITHUB_SERVER_URL:-}/$ACTION_REPOSITORY
name=kdoctor-$version-$(uname -m)-linux

fail() {
  echo "kdoctor: $*" >&2
  exit 1
}

# The commit of a tag or a branch. An annotated tag is listed twice, and its commit comes last.
commit_of() {
  (cd "$folder" && GIT_TERMINAL_PROMPT=0 git ls-remote "$repository" "$1" "$1^{}" 2>/dev/null) | tail -n 1 | cut -f 1
}

# A branch or a commit may be ahead of the release whose version it still has, and must then be built.
is_the_release() {
  local released
  [[ -n $ACTION_REPOSITORY && $(uname -s) == Linux ]] || return 1
  [[ $ACTION_REF != "$tag" ]] || return 0
  released=$(commit_of "refs/tags/$tag")
  [[ -n $released ]] && [[ $ACTION_REF == "$released" || $(commit_of "$ACTION_REF") == "$released" ]]
}

# Returns 1 if the release has no such file. Any other fault ends the step, and is not hidden by minutes of building.
download() {
  local status
  status=$(curl --silent --show-error --location --retry 3 --connect-timeout 20 --write-out '%{http_code}' \
    --output "$folder/$1" "$repository/releases/download/$tag/$1") || fail "cannot download $1"
  [[ $status != 404 ]] || return 1
  [[ $status == 200 ]] || fail "cannot download $1: HTTP status $status"
}

mkdir -p "$folder/bin"
if is_the_release && download "$name.tar.gz"; then
  download "$name.tar.gz.sha256" || fail "the release has no checksum for $name.tar.gz"
  wanted=$(cut -d ' ' -f 1 "$folder/$name.tar.gz.sha256")
  found=$(sha256sum <"$folder/$name.tar.gz" | cut -d ' ' -f 1)
  [[ $found == "$wanted" ]] || fail "$name.tar.gz does not have the checksum that the release gives"
  tar --extract --gzip --file "$folder/$name.tar.gz" --directory "$folder/bin" --strip-components 1 "$name/kdoctor"
else
  echo "kdoctor: no release has a binary for this version and runner, so it is built" >&2
  # From the action's folder, so that the scanned repository's toolchain file and cargo settings play no part.
  cd "$GITHUB_ACTION_PATH"
  cargo install --quiet --locked --force --path . --root "$folder" ||
    fail "the build failed; install a newer Rust first, or set binary"
fi
