# shellcheck shell=bash
# Bash completion for auxflow. Source this file, or install it as
# /usr/share/bash-completion/completions/auxflow.

_auxflow_offer() {
	mapfile -t COMPREPLY < <(compgen -P "${3-}" -W "$1" -- "$2")
}

# Completes the last field of a list such as "+ipc,-ds".
_auxflow_fields() {
	local fields="comm tid pid time cpu event trace ip sym dso dsoff addr symoff srcline period
		iregs uregs brstack brstacksym data_src weight bpf-output callindent insn disasm
		insnlen brstackinsn brstackoff synth phys_addr metric misc srccode ipc tod
		data_page_size code_page_size ins_lat brstackinsnlen machine_pid vcpu cgroup
		retire_lat brstackdisasm brcntr flags"
	local last=${1##*,}

	last=${last#[+-]}
	_auxflow_offer "$fields" "$last" "${1%"$last"}"
}

_auxflow() {
	local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
	local command=${COMP_WORDS[1]} commands

	commands="script inject doctor pack merge plugins $("$1" plugins --commands 2>/dev/null)"

	# Bash makes "=" a word of its own.
	if [[ $word == = ]]; then
		word=
	elif [[ $option == = ]]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	fi

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_auxflow_offer "$commands record report --help --version" "$word"
	elif [[ " ${commands//$'\n'/ } " != *" $command "* ]]; then
		return
	elif [[ $command == merge ]] && ((COMP_CWORD == 2)); then
		_auxflow_offer "$("$1" plugins --commands 2>/dev/null)" "$word"
	elif [[ $option == -F || $option == --fields ]]; then
		_auxflow_fields "$word"
	elif [[ $option == --dialect ]]; then
		_auxflow_offer "7.3 7.2 6.12 6.1 installed" "$word"
	elif [[ $option == --plugin || ($command == plugins && $word != -*) ]]; then
		_auxflow_offer "$("$1" plugins --names 2>/dev/null)" "$word"
	elif [[ $word == -* ]]; then
		[[ $command != merge ]] || command=${COMP_WORDS[2]}
		_auxflow_offer "$("$1" "$command" --list-opts 2>/dev/null)" "$word"
	elif [[ $option =~ ^--[a-z-]+$ ]]; then
		# The help shows an option's choices as "a|b|c".
		_auxflow_offer "$("$1" "$command" --help 2>/dev/null |
			sed -nE "s/^ +(-., )?$option ([a-z0-9-]+(\|[a-z0-9-]+)+).*/\2/p" | tr '|' ' ')" "$word"
	fi
}

complete -o default -F _auxflow auxflow
