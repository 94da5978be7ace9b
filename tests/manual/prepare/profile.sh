# shellcheck shell=bash disable=SC2034,SC2154,SC1091
gcc -g -O1 "$SOURCE/tests/programs/counted.c" -o prog
