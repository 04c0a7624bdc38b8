#!/bin/bash
# Builds the wheel for this machine into FOLDER, with maturin. AGENTS is as for archive.sh.
set -euo pipefail
[[ $# == [12] ]] || { echo "usage: $0 FOLDER [AGENTS]" >&2; exit 2; }

top=$(cd "$(dirname "$0")/../.." && pwd)
# maturin takes a folder of this name by itself, and pip puts its data/ beside bin/.
data=$top/kdoctor-cli.data
trap 'rm -rf "$data"' EXIT
if [[ $# == 2 ]]; then
  mkdir -p "$data/data/share/kdoctor/agents"
  cp "$2"/kdoctor-*-linux "$data/data/share/kdoctor/agents"
fi

options=(--profile dist --out "$1" --manifest-path "$top/Cargo.toml")
if [[ $(uname -s) == Linux ]]; then
  # The same build as build-static.sh makes, so the wheel needs no C library.
  export RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static"
  options+=(--target "$(rustc --print host-tuple)" --compatibility manylinux2014)
fi
maturin build "${options[@]}"
