# shellcheck shell=bash
cp "$BUILD"/programs/build-{old,new} .
