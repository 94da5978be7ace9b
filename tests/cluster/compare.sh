# shellcheck shell=bash
# For run-page: a command that leaves trace.txt must have joined what one run without shards prints.
whole_command=

after_command() {
	local sharded="(auxflow [^'\"|>]* --shard[ =][^'\"|>]*)"

	if [[ ${1//$'\\\n'/} =~ $sharded ]]; then
		whole_command=$(sed -E 's/ --(shard|checkpoints)[ =][^ ]+//g' <<<"${BASH_REMATCH[1]}")
	fi
	[[ $1 == *'> trace.txt'* ]] || return 0
	[ -s trace.txt ] && eval "$whole_command" | cmp - trace.txt && rm trace.txt &&
		echo "the same as: $whole_command"
}
