# A tag such as v1.2.0 makes a draft release. `felt update` finds it once you have published it.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # A program needs the glibc that it was built on, or a newer one. Clusters still run 2.28.
        include:
          - { runner: ubuntu-24.04, container: "almalinux:8" }
          - { runner: ubuntu-24.04-arm, container: "almalinux:8" }
          - { runner: macos-15, container: "" }
          - { runner: macos-15-intel, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    permissions:
      contents: read
    env:
      FELT_RELEASE_SOURCE: ${{ github.server_url }}/${{ github.repository }}/releases/latest/download
    steps:
      - name: Install a C compiler and rustup
        if: matrix.container
        run: |
          dnf install -y gcc git gzip make tar
          curl --proto =https -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Check the tag, and install Rust
        run: |
          grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml || { echo "The tag is not Cargo.toml's version" >&2; exit 1; }
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal
          rustup default "$rust"
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  try:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: ${{ matrix.runner }}
      - run: .ci/install-missing tmux
      - run: cli/package/try.sh felt-*.tar.gz

  draft:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum felt-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes felt-*.tar.gz SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
