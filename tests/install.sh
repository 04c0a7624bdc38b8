#!/bin/bash
# Installs the last commit in each way that docs/install.md gives, and scans two samples with each binary.
# The chroot needs root, user namespaces or sudo, and the packages need dpkg and rpm, and the wheel Python.
set -euo pipefail

top=$(cd "$(dirname "$0")/.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$top/target}
# What is tested is what gets packaged and linked, so optimising would only add minutes.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=${CARGO_PROFILE_RELEASE_OPT_LEVEL:-0}
export CARGO_PROFILE_DIST_LTO=off CARGO_PROFILE_DIST_CODEGEN_UNITS=16
export CARGO_PROFILE_RELEASE_CODEGEN_UNITS=${CARGO_PROFILE_RELEASE_CODEGEN_UNITS:-16}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# check NAME COMMAND...
check() {
  local name=$1 report status=0
  shift
  "$@" scan stock >/dev/null || fail "$name: the healthy sample does not pass"
  report=$("$@" scan stock-moved --format json) || status=$?
  [[ $status == 1 ]] || fail "$name: the moved sample exits $status"
  [[ $report == *'"etcd-listen-address"'* ]] || fail "$name: the built-in rules did not run"
  echo "ok: $name"
}

in_chroot() {
  if [[ $EUID == 0 ]]; then
    chroot "$@"
  elif unshare --map-root-user true 2>/dev/null; then
    unshare --map-root-user --root "$@"
  else
    sudo chroot "$@"
  fi
}

cd "$work"
git clone --quiet "$top" source
mkdir empty
cp -R source/testdata/kubeadm/{stock,stock-moved} empty
cd empty

cargo install --quiet --locked --git "file://$work/source" --root "$work/from-git"
check "cargo install from a git URL" "$work/from-git/bin/kdoctor"

version=$("$work/from-git/bin/kdoctor" --version)
crate=kdoctor-${version#kdoctor }
cargo package --quiet --locked --no-verify --manifest-path "$work/source/Cargo.toml" --target-dir "$work/packaged"
# A crate's files have a fixed old date, which would make cargo take an earlier build for theirs.
tar --touch -xzf "$work/packaged/package/$crate.crate" -C "$work"
cargo install --quiet --locked --path "$work/$crate" --root "$work/from-crate"
check "cargo install from the packaged crate" "$work/from-crate/bin/kdoctor"

"$work/source/deploy/release/build-static.sh" "$work/static/kdoctor"
agent=agents/kdoctor-$(uname -m)-linux
install -D "$work/static/kdoctor" "$work/$agent"

python3 -m venv "$work/python"
"$work/python/bin/pip" install --quiet maturin
PATH=$work/python/bin:$PATH "$work/source/deploy/release/wheel.sh" "$work/wheels" "$work/agents" 2>/dev/null
"$work/python/bin/pip" install --quiet --no-index "$work"/wheels/*.whl
[[ -s $work/python/share/kdoctor/$agent ]] || fail "the wheel has no $agent"
check "the wheel" "$work/python/bin/kdoctor"

archive=$("$work/source/deploy/release/archive.sh" "$work/static/kdoctor" "$work/dist" "$work/agents")
(cd "$work/dist" && sha256sum --check --quiet ./*.sha256)
tar -xzf "$archive" -C "$work/dist" --strip-components 1
for file in completions/{kdoctor.bash,_kdoctor,kdoctor.fish} man/kdoctor{,-scan}.1 "$agent"; do
  grep -q scan "$work/dist/$file" || fail "the release archive has no usable $file"
done
cp "$work/dist/kdoctor" .
check "the release archive's static binary in an empty chroot" in_chroot "$work/empty" /kdoctor

"$work/source/deploy/release/packages.sh" "$work/static/kdoctor" "$work/packages" >/dev/null
(cd "$work/packages" && sha256sum --check --quiet ./*.sha256)
mkdir "$work"/{deb,rpm}
dpkg-deb --extract "$work"/packages/*.deb "$work/deb"
rpm2archive - <"$(echo "$work"/packages/*.rpm)" | tar -xz -C "$work/rpm"
for kind in deb rpm; do
  for file in share/man/man1/kdoctor-scan.1.gz share/bash-completion/completions/kdoctor lib/systemd/system/kdoctor-metrics.timer; do
    [[ -s $work/$kind/usr/$file ]] || fail "the .$kind has no $file"
  done
  [[ -z $(find "$work/$kind" -type l) ]] || fail "the .$kind has a link, which may enable a unit"
  check "the binary of the .$kind" "$work/$kind/usr/bin/kdoctor"
done
