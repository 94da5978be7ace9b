# shellcheck shell=bash
cp program build-old
cp program build-new
