#!/bin/sh
# usage: agents-home.sh PORT
# After home.sh, does the same for Gemini CLI and Qwen Code. Their keys are in the environment.
set -eu
url=http://127.0.0.1:$1
cd "$HOME"
mkdir -p .gemini .qwen

cat >.gemini/settings.json <<END
{"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "scripted"},
 "general": {"maxAttempts": 2, "enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}}
END
echo "{\"$HOME/project\": \"TRUST_FOLDER\"}" >.gemini/trustedFolders.json

model() {
  echo "{\"id\": \"$1\", \"baseUrl\": \"$url/v1\", \"envKey\": \"SCRIPTED_KEY\", \"generationConfig\": {\"maxRetries\": 0}}"
}
cat >.qwen/settings.json <<END
{"\$version": 4, "security": {"auth": {"selectedType": "openai"}}, "model": {"name": "scripted"},
 "modelProviders": {"openai": [$(model scripted), $(model other)]},
 "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}}
END
