#!/bin/sh
# The harness in tests/histories. It only says where it is: the test talks to its supervisor, and does its work.
echo "harness $$ $MULTI_HARNESS_SOCKET $PWD" >~/calls
exec sleep 600
