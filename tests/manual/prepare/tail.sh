# shellcheck shell=bash disable=SC2154
cp "$BUILD"/programs/crash .
