#!/bin/sh
# A reference-transaction hook and a smudge filter in tests/histories. It counts ~/fuse down at each call by the
# product's git, and at 0 holds that git, with its locks, for the test to kill.
if [ -n "${MULTI_HARNESS_HOME:-}" ] && [ "$1" != committed ] && [ "$1" != aborted ] && read -r left <~/fuse; then
  echo $((left - 1)) >~/fuse
  if [ "$left" = 0 ]; then echo "git $PPID $$" >~/calls && exec sleep 600; fi
fi
if [ "$1" = smudge ]; then exec cat; fi
