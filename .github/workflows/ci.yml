name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - run: rustup toolchain install 1.100 --profile default && rustup default 1.100
      # The acceptance runs start sshd and PostgreSQL, and mount a small disk, which need root.
      - run: sudo --preserve-env env "PATH=$RUNNER_TEMP/bin:$PATH" "HOME=$HOME" .ci/run

  test-macos:
    runs-on: macos-14
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: cargo test --locked --workspace

  archive:
    strategy:
      matrix:
        os: [ubuntu-22.04, macos-14]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: scripts/archive
      - uses: actions/upload-artifact@v4
        with:
          name: terrane-${{ matrix.os }}
          path: target/dist/*.tar.gz
