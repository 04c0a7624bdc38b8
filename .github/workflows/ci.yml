name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: mamba-org/setup-micromamba@v2
      # Not as root, so this starts no cluster. The lab needs Debian 12: it unpacks that release's packages and runs
      # them on the host's libraries. GitHub has no such runner, so run `sudo .ci/run` on a machine of your own.
      - run: .ci/run
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends rpm
      - run: tests/install.sh
      - name: Run the action on a healthy node's bundle
        uses: ./
        with:
          binary: target/debug/kdoctor
          paths: testdata/kubeadm/stock
