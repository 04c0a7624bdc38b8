name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  # Every archive and wheel carries both, to send to the nodes.
  static:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked
      - run: deploy/release/build-static.sh "agents/kdoctor-$(uname -m)-linux"
      - uses: actions/upload-artifact@v4
        with:
          name: static-${{ matrix.runner }}
          path: agents/*
          if-no-files-found: error

  pack:
    needs: static
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: static-*
          path: agents
          merge-multiple: true
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: pipx install maturin
      - run: deploy/release/wheel.sh dist agents
      - name: Check that the wheel installs, that the tag is its version, and that it scans
        run: |
          python3 -m venv installed
          installed/bin/pip install dist/*.whl
          test "$(installed/bin/kdoctor --version)" = "kdoctor ${GITHUB_REF_NAME#v}"
          installed/bin/kdoctor scan testdata/kubeadm/stock
      - run: deploy/release/archive.sh installed/bin/kdoctor dist agents
      - name: Make the .deb and the .rpm, and check that the .deb installs and scans
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes --no-install-recommends rpm
          deploy/release/packages.sh installed/bin/kdoctor dist
          sudo dpkg --install dist/*.deb && /usr/bin/kdoctor scan testdata/kubeadm/stock
      - uses: actions/upload-artifact@v4
        with:
          name: release-${{ matrix.runner }}
          path: dist/kdoctor[-_]*
          if-no-files-found: error

  publish:
    needs: pack
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: release-*
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - run: mkdir wheels && mv dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
