# SPDX-License-Identifier: Apache-2.0
# Completion of profctl for zsh.

_profctl() {
	local line
	local -a lines candidates

	lines=(${(f)"$(_profctl_candidates "${(@Q)words[1,CURRENT-1]}" "$PREFIX")"})
	if [[ $lines[1] == :command* ]]; then
		shift $((${lines[1]#* } - 1)) words
		((CURRENT -= ${lines[1]#* } - 1))
		_normal
		return
	fi

	compset -P '--[a-z-]##='
	for line in $lines; do
		if [[ $line == :files ]]; then
			_files
		else
			candidates+=("${${line//:/\\:}/$'\t'/:}")
		fi
	done
	compset -P '*,'
	_describe 'profctl' candidates
	((compstate[nmatches] > 0))
}

_profctl "$@"
