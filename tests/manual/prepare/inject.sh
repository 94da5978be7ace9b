# shellcheck shell=bash disable=SC2034,SC2154,SC1091
. "$SOURCE/tests/manual/prepare/guests.sh"
cp "$SOURCE/tests/programs/calls.c" program.c
stands_for=([28946]=$pid [0xffffffab662d75de]=$offset [:0x208599,0x3d2337]='' [./program]='./program 200')
# The suite says that it skips AutoFDO where that is not installed.
if ! command -v create_gcov >/dev/null; then
	stands_for+=([create_gcov]=true [-fprofile-sample-use=program.afdo]='')
fi
