#!/bin/sh
# usage: home.sh PORT
# Makes an empty $HOME that of a user who is signed in to all four CLIs, has pointed them at the scripted model,
# and trusts ~/project. Retries are cut to one, so that a lasting error ends a turn soon.
set -eu
url=http://127.0.0.1:$1
cd "$HOME"
mkdir -p bin project tmp .claude .codex .pi/agent .config/opencode .config/zellij .config/multi-harness
mkdir -m 700 run
printf '[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n' >.gitconfig
(cd project && git init -q && echo hello >README.md && git add . && git commit -qm start)

# On macOS, Claude looks for its login in the Keychain, which a new home does not hide. 44 says that there is no such item.
printf '#!/bin/sh\nexit 44\n' >bin/security
chmod +x bin/security

cat >.claude.json <<END
{"hasCompletedOnboarding": true, "projects": {"$HOME/project": {"hasTrustDialogAccepted": true}}}
END
cat >.claude/settings.json <<END
{
  "skipDangerousModePermissionPrompt": true,
  "env": {
    "ANTHROPIC_BASE_URL": "$url",
    "ANTHROPIC_AUTH_TOKEN": "dummy",
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"
  }
}
END
cat >.codex/config.toml <<END
# A comment that must survive.
model = "scripted"
model_provider = "local"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.local]
name = "local"
base_url = "$url/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 1

[projects."$HOME/project"]
trust_level = "trusted"
END
cat >.pi/agent/models.json <<END
{"providers": {"local": {"baseUrl": "$url/v1", "api": "openai-completions", "apiKey": "dummy",
  "models": [{"id": "scripted", "contextWindow": 9000000}, {"id": "other", "reasoning": true},
    {"id": "priced", "contextWindow": 200000, "maxTokens": 7, "cost": {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}}]}}}
END
echo '{"defaultProvider": "local", "defaultModel": "scripted", "retry": {"maxRetries": 1, "baseDelayMs": 50}}' >.pi/agent/settings.json
cat >.config/opencode/opencode.json <<END
{"\$schema": "https://opencode.ai/config.json", "model": "local/scripted", "autoupdate": false, "share": "disabled",
 "provider": {"local": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "$url/v1", "apiKey": "dummy"},
   "models": {"scripted": {}, "other": {"variants": {"high": {"reasoningEffort": "high"}}},
     "priced": {"limit": {"context": 200000, "output": 8000}, "cost": {"input": 1, "output": 1}}}}}}
END
printf 'show_startup_tips false\nshow_release_notes false\n' >.config/zellij/config.kdl
