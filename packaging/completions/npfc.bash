# SPDX-License-Identifier: MIT OR GPL-2.0-only
# shellcheck shell=bash
# Completion for npfc. It reads the commands and options from npfc --help.

_npfc() {
	local word=$2 previous=$3 help commands command='' value

	commands=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
	if ((COMP_CWORD > 1)) && grep -qxFe "${COMP_WORDS[1]}" <<<"$commands"; then
		command=${COMP_WORDS[1]}
	fi
	help=$("$1" ${command:+"$command"} --help)
	value=$(awk -v option="$previous" '/^  -/ && $1 == option && $2 ~ /^[A-Z[]/ { print $2 }' <<<"$help")

	COMPREPLY=()
	case $value in
	IFACE) mapfile -t COMPREPLY < <(compgen -W "any $(ls /sys/class/net)" -- "$word") ;;
	USER) mapfile -t COMPREPLY < <(compgen -u -- "$word") ;;
	?*) ;; # Bash offers files.
	*)
		if [[ $word == -* ]]; then
			mapfile -t COMPREPLY < <(compgen -W "$(awk '/^  -/ { print $1 }' <<<"$help")" -- "$word")
		elif ((COMP_CWORD == 1)); then
			mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
		fi
		;;
	esac
}

complete -o default -F _npfc npfc
