# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Completion of profctl for bash. It works without the package bash-completion.

_profctl() {
	local words=() firsts=() line=$COMP_LINE word candidate i

	# Readline splits words at = and :, which belong to options and events. Join them again.
	for ((i = 0; i <= COMP_CWORD; i++)); do
		if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
			words+=("")
			firsts+=("$i")
		fi
		words[-1]+=${COMP_WORDS[i]}
		line=${line#*"${COMP_WORDS[i]}"}
	done

	# $2 is what readline will replace: it may begin before the item, or within it.
	word=${words[-1]}
	local item=${word##*[=,]} n_kept=$((${#word} - ${#2}))
	local before=${word%"$item"}

	COMPREPLY=()
	while IFS=$'\t' read -r candidate _; do
		case $candidate in
		'') ;;
		:files)
			compopt -o filenames 2>/dev/null
			mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
			;;
		:command*)
			i=${candidate#* }
			if declare -F _command_offset >/dev/null; then
				_command_offset "${firsts[i - 1]}"
			elif ((i == ${#words[@]})); then
				mapfile -t COMPREPLY < <(compgen -c -- "$2")
			else
				compopt -o default 2>/dev/null
			fi
			;;
		"$item"*)
			candidate=$before$candidate
			COMPREPLY+=("${candidate:n_kept}")
			;;
		esac
	done <<<"$(_profctl_candidates "${words[@]}")"
}

complete -F _profctl profctl
