# Every job is a Makefile target, so that what passes on a laptop passes here.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_INCREMENTAL: "0"
  # The runners come with Chrome.
  CHROMIUM: google-chrome

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [demo, check, test, test-python, test-page, test-producers, test-aws, test-azure]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # `make check` compares the public API with that of an earlier release.
          fetch-depth: 0
      - run: rustup toolchain install 1.95 --profile minimal --component rustfmt,clippy && rustup default 1.95
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.target }}
      - run: make ${{ matrix.target }}

  dist:
    name: make dist
    if: github.ref_type == 'tag'
    needs: make
    # The oldest runner, since the binary needs a glibc as new as its builder's.
    runs-on: ubuntu-22.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: lakewright
          path: dist/lakewright-*.tar.gz
          if-no-files-found: error
