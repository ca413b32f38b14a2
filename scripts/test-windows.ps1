# The tests for Windows, on Windows. It needs Rust, Node.js 22.19+ and Git for Windows, and installs the agent CLIs.
$ErrorActionPreference = 'Stop'
$PSNativeCommandUseErrorActionPreference = $true
Set-Location (Split-Path $PSScriptRoot)

$packages = Join-Path ($env:MULTI_HARNESS_CACHE ?? (Join-Path $env:LOCALAPPDATA multi-harness-dev)) npm
New-Item -ItemType Directory -Force $packages | Out-Null
Copy-Item package.json $packages
npm install --prefix $packages --omit=dev --no-audit --no-fund --no-package-lock --loglevel=error

cargo build --locked
# These three are written for a Unix shell and its paths.
cargo test --locked --bins '--' --skip git::tests --skip guard::tests --skip guarding::tests

$env:MULTI_HARNESS_TEST_BINARY = Resolve-Path target/debug/multi-harness.exe
$env:MULTI_HARNESS_TEST_PACKAGES = Join-Path $packages node_modules
$env:MULTI_HARNESS_TEST_BASH = Resolve-Path (Join-Path (git --exec-path) ../../../usr/bin/bash.exe)
$env:MULTI_HARNESS_TEST_CLIS = 'pi codex claude opencode'
node --test --test-concurrency=2 --test-timeout=900000 (Resolve-Path -Relative tests/windows/*.test.mjs)
