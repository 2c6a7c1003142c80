# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Completion for npfc. It reads the commands and options from npfc --help.

set -l commands (npfc --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1 /p')
set -l names (string split -f 1 ' ' $commands)

complete -c npfc -f
for entry in $commands
    set -l parts (string split -m 1 ' ' $entry)
    set -l condition "__fish_seen_subcommand_from $parts[1]"
    test $parts[1] = $names[1]; and set condition "not __fish_seen_subcommand_from $names[2..]"
    complete -c npfc -n 'test (count (commandline -opc)) = 1' -a $parts[1] -d $parts[2]

    for line in (npfc $parts[1] --help)
        set -l found (string match -r -- '^  (--?)(\S+) (\S*) +(.*)' $line); or continue
        set -l how -s $found[3]
        test $found[2] = --; and set how -l $found[3]
        switch $found[4]
            case ''
            case IFACE
                set -a how -x -a '(__fish_print_interfaces) any'
            case USER
                set -a how -x -a '(__fish_complete_users)'
            case '*FILE' DIR PIN
                set -a how -r -F
            case '*'
                set -a how -x
        end
        complete -c npfc -n $condition $how -d $found[5]
    end
end
