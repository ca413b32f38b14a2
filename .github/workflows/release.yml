# A tag such as v0.2.0 becomes a draft release, with a binary for each system and their checksums.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest Ubuntu on offer, since a binary needs the glibc that it was built with.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      # So that it needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal
      - run: cargo +1.95.0 build --locked --release --target "$TARGET"
      - name: Check that the tag is the binary's version
        run: test "$("target/$TARGET/release/multi-harness" --version)" = "multi-harness ${GITHUB_REF_NAME#v}"
      - name: Pack
        run: |
          cp LICENSE "target/$TARGET/release/"
          mkdir dist
          cd "target/$TARGET/release"
          if [[ $RUNNER_OS == Windows ]]; then
            7z a "../../../dist/multi-harness-$TARGET.zip" multi-harness.exe LICENSE
          else
            tar -czf "../../../dist/multi-harness-$TARGET.tar.gz" multi-harness LICENSE
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum multi-harness-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes multi-harness-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
