#!/bin/bash
# Builds a kdoctor that needs no shared library, for this machine's processor, and copies it to FILE.
set -euo pipefail
[[ $# == 1 ]] || { echo "usage: $0 FILE" >&2; exit 2; }

top=$(cd "$(dirname "$0")/../.." && pwd)
build=${CARGO_TARGET_DIR:-$top/target}
target=$(rustc --print host-tuple)

# Without --target the flag would also reach the procedural macros, which cannot be static.
RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" \
  cargo build --locked --profile dist --target "$target" --manifest-path "$top/Cargo.toml" --target-dir "$build"
mkdir -p "$(dirname "$1")"
install -m 755 "$build/$target/dist/kdoctor" "$1"
