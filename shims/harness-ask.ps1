# Records a question for whoever sent the running task.
$ErrorActionPreference = 'Stop'
if ("$args" -in '--help', '-h') { 'usage: harness-ask "question"'; 'Records a question for whoever sent your task. End your turn then; the answer is your next message.'; exit 0 }
if (-not $env:MULTI_HARNESS_OUTBOX) { Write-Error 'this works only inside a multi-harness worker' }
if (-not $args) { Write-Error 'usage: harness-ask "question"' -ErrorAction Continue; exit 2 }
Set-Content -LiteralPath (Join-Path $env:MULTI_HARNESS_OUTBOX ask) -Value ($args -join ' ') -NoNewline -Encoding utf8
'Question recorded. End your turn now; the answer will be your next message.'
exit 0
