# shellcheck shell=bash disable=SC2034,SC2154
cp "$SOURCE/tests/programs/calls.c" program.c
stands_for=([./program]='./program 200')
# The suite says that it skips AutoFDO where that is not installed.
if ! command -v create_gcov >/dev/null; then
	stands_for+=([create_gcov]=true [-fprofile-sample-use=program.afdo]='')
fi
