#!/usr/bin/env bash
# The project's check in tests/histories. It is sourced, and starts no process.
fail() { echo "$1" && exit 1; }

[[ ! -e ~/checks-write ]] || echo "$RANDOM" >coverage.out
[[ ! -e ~/checks-fail || -n ${IS_FRESH_CLONE:-} ]] || fail "the test database is down"
for file in bug hard-bug broken; do
  [[ ! -e $file ]] || fail "$file is there"
done
[[ ! -e strict || ! -e sloppy ]] || fail "strict and sloppy do not go together"
[[ ! -e uses-lib || -e ignored/lib || -e ~/lib ]] || fail "lib is missing"
[[ ! -e step-2 || $(<deps) == "$(<lock)" ]] || fail "lock is out of date"
