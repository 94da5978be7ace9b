# shellcheck shell=bash disable=SC2034,SC2154,SC1091
# A host and one guest, as they were recorded, under the names that the pages use.
scenario guest-raw raw guests=1 branches=3000
IFS=, read -r data pid offset < <(sed -n 's/.*--guest-data=//p' raw/inject.sh)
mv raw/perf.data host.data
mv "raw/$data" guest.data
