# shellcheck shell=bash disable=SC2034,SC2154,SC1091
. "$SOURCE/tests/manual/prepare/guests.sh"
stands_for=([13376]=$pid [0xfffffa6ae070cb20]=$offset)
scenario guest-kallsyms kallsyms branches=3000
mv kallsyms/perf.data perf.data.kvm
mv kallsyms/guest .
