# shellcheck shell=bash disable=SC2034,SC2154,SC1091
cp dlfilters/* .
