# Records a summary for the running task. It uses only cmdlets, which a constrained PowerShell allows too.
$ErrorActionPreference = 'Stop'
if ("$args" -in '--help', '-h') { 'usage: harness-done "summary"'; 'Records a summary of your task. It does not end the task.'; exit 0 }
if (-not $env:MULTI_HARNESS_OUTBOX) { Write-Error 'this works only inside a multi-harness worker' }
if (-not $args) { Write-Error 'usage: harness-done "summary"' -ErrorAction Continue; exit 2 }
Set-Content -LiteralPath (Join-Path $env:MULTI_HARNESS_OUTBOX done) -Value ($args -join ' ') -NoNewline -Encoding utf8
'Summary recorded. Now end your turn with your final answer.'
exit 0
