name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked
      - run: deploy/release/build-static.sh dist/kdoctor
      - name: Check that the tag is the version, and that the binary scans
        run: |
          test "$(dist/kdoctor --version)" = "kdoctor ${GITHUB_REF_NAME#v}"
          dist/kdoctor scan testdata/kubeadm/stock
      - run: deploy/release/archive.sh dist/kdoctor dist
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends rpm
      - run: deploy/release/packages.sh dist/kdoctor dist
      - name: Check that the .deb installs and scans
        run: sudo dpkg --install dist/*.deb && /usr/bin/kdoctor scan testdata/kubeadm/stock
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/kdoctor[-_]*
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
