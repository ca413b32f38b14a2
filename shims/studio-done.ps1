& (Join-Path $PSScriptRoot harness-done.ps1) @args
exit $LASTEXITCODE
