# shellcheck shell=bash disable=SC2034,SC2154
cp "$BUILD"/programs/{server,crash} .
stands_for=([./program]='./threads 3 40')
