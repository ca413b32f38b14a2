#!/bin/sh
# The stand-in's model in tests of plans. A step runs its lines that start with `do: `. Any other job runs the script
# of its name in HOME, if there is one. Each prompt is kept in ~/prompts.
mkdir -p ~/prompts
prompt=$(mktemp ~/prompts/"$(date +%s%N)".XXX)
cat >"$prompt"
export prompt arguments="$*"
case $(head -n 1 "$prompt") in
"Do step"*) exec sh -c "$(sed -n '/^Your step:/,$s/^[][ x-]*do: //p' "$prompt" | tr -d '\r')" ;;
"Review the work"*) job=review otherwise='{"verdict":"approve"}' ;;
"Every step"*) job=fix ;;
"Your directory has"*) job=resolve ;;
"Assess the request"*) job=draft ;;
"Discuss the ticket"*) job=discuss otherwise='{"questions":[]}' ;;
"Verify the ticket"*) job=verify ;;
"Write one page"*) job=map ;;
"Turn what follows"*) job=bootstrap ;;
*) job=follow-up ;;
esac
if [ -e ~/"$job" ]; then exec sh ~/"$job"; fi
echo "${otherwise:-ack}"
