#!/bin/sh
# The pre-commit hook in tests/histories.
if [ -e ~/hook-refuses ]; then echo "no commits today" && exit 1; fi
if [ -e ~/hook-writes ]; then echo formatted >stamp && git add stamp; fi
