# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The installed completions, each in its shell."""

import os
import re

import pytest

from installed import output

BASH = """source "$1/share/bash-completion/completions/npfc"
read -ra COMP_WORDS <<<"$2"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_npfc npfc "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""
# Completion runs only in a line editor, so this types into another zsh.
ZSH = """zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1/share/zsh/site-functions \\$fpath); autoload compinit; compinit -u -D"
zpty -w shell "$2"$'\\t\\C-aecho "<$((6 * 7))" \\C-e "$((6 * 7))>"'
zpty -r shell text '*42>*'
print -r -- "${${text##*<42}%42>*}"
"""
FISH = 'source $argv[1]/share/fish/vendor_completions.d/npfc.fish; complete -C "$argv[2]"'
SHELLS = {
    "bash": ["bash", "-c", BASH, "bash"],
    "zsh": ["zsh", "-f", "-c", ZSH, "zsh"],
    "fish": ["fish", "--no-config", "-c", FISH],
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("line", "word"),
    [("npfc flo", "flows"), ("npfc --numb", "--numbers"), ("npfc flows --coll", "--collector")],
)
def test_completion(prefix, tmp_path, shell, line, word):
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "dumb"}
    offered = output(*SHELLS[shell], prefix, line, env=env, cwd=tmp_path)
    assert word in re.split(r"\s+", offered)
