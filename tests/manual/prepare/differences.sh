# shellcheck shell=bash disable=SC2034,SC2154,SC1091
stands_for=(['--dialect 6.12']="--dialect $("$SOURCE/tests/support/perf-dialect")")
