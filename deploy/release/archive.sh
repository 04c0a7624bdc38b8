#!/bin/bash
# Packs a kdoctor binary with its completions and man pages into FOLDER/kdoctor-VERSION-MACHINE-SYSTEM.tar.gz.
# AGENTS is a folder with kdoctor-x86_64-linux and kdoctor-aarch64-linux, the static builds that --node sends to a node.
set -euo pipefail
[[ $# == [23] ]] || { echo "usage: $0 BINARY FOLDER [AGENTS]" >&2; exit 2; }

top=$(cd "$(dirname "$0")/../.." && pwd)
version=$("$1" --version)
name=kdoctor-${version#kdoctor }-$(uname -m | sed s/arm64/aarch64/)-$(uname -s | sed 's/Darwin/macos/; s/Linux/linux/')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/$name

mkdir -p "$stage/completions" "$stage/deploy" "$2"
install -m 755 "$1" "$stage/kdoctor"
if [[ $# == 3 ]]; then
  mkdir "$stage/agents"
  install -m 755 "$3"/kdoctor-*-linux "$stage/agents"
fi
"$1" completions bash >"$stage/completions/kdoctor.bash"
"$1" completions zsh >"$stage/completions/_kdoctor"
"$1" completions fish >"$stage/completions/kdoctor.fish"
"$1" man "$stage/man"
cp -R "$top"/{README.md,CHANGELOG.md,CONTRIBUTING.md,SECURITY.md,LICENSE,docs} "$stage"
cp -R "$top"/deploy/{fleet,kubeadm,monitoring} "$stage/deploy"

# GitHub's macOS has GNU tar under another name.
"$(command -v gtar || echo tar)" --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "$2/$name.tar.gz" --directory "$work" "$name"
(cd "$2" && shasum --algorithm 256 "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$2/$name.tar.gz"
