# shellcheck shell=bash disable=SC2034,SC2154
cp "$BUILD"/programs/{server,crash} .
cp program build-old
cp program build-new
stands_for=([./program]='./threads 3 40')
