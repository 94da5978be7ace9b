# shellcheck shell=bash disable=SC2034,SC2154
# A host and one guest, as they were recorded, under the names that the page uses.
scenario guest-raw raw guests=1 branches=3000
IFS=, read -r data pid offset < <(sed -n 's/.*--guest-data=//p' raw/inject.sh)
mv raw/perf.data host.data
mv "raw/$data" guest.data
stands_for=([13376]=$pid [0xfffffa6ae070cb20]=$offset)
scenario guest-kallsyms kallsyms branches=3000
mv kallsyms/perf.data perf.data.kvm
mv kallsyms/guest .
