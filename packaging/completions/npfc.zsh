#compdef npfc
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Completion for npfc. It reads the commands and options from npfc --help.

local line program=$words[1] name value action
local -a commands specs command

for line in ${(f)"$($program --help | sed -n '/^Commands:/,/^$/p')"}; do
	[[ $line =~ '^  ([a-z]+) +(.*)' ]] && commands+=("$match[1]:$match[2]")
done
if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
	_describe command commands
	return
fi
((${commands[(I)${(b)words[2]}:*]})) && command=($words[2])

for line in ${(f)"$($program $command --help)"}; do
	[[ $line =~ '^  (-[^ ]+) ([^ ]*) +(.*)' ]] || continue
	name=$match[1] value=$match[2]
	case $value in
	'') action= ;;
	IFACE) action=:interface:_net_interfaces ;;
	USER) action=:user:_users ;;
	*FILE | DIR | PIN) action=:file:_files ;;
	*) action=":$value: " ;;
	esac
	specs+=("*${name}[${match[3]//\]/\\]}]$action")
done
_arguments $specs '*: :{false}'
