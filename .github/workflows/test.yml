name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # The tests build the last release from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
      - run: rustup default 1.95.0
      - uses: Swatinem/rust-cache@v2

      - if: runner.os != 'Windows'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow the namespaces that seal the tests off
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os != 'Windows'
        run: scripts/lint
      - if: runner.os != 'Windows'
        run: scripts/test

      - if: runner.os == 'Windows'
        run: cargo clippy --locked --all-targets -- -D warnings
      - if: runner.os == 'Windows'
        run: scripts/test-windows.ps1
