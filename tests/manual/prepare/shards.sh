# shellcheck shell=bash disable=SC2034,SC2154,SC1091
mkdir symfs
auxflow doctor --json | sed -n 's/.*"code": "\(\/[^"]*\)".*/\1/p' | xargs cp --parents -t symfs
