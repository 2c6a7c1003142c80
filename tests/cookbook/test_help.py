# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The examples of --help."""

import re
from pathlib import Path

import pytest

from programs import succeed

LISTING = succeed("--help").partition("Commands:\n")[2].partition("\n\n")[0]
COMMANDS = re.findall(r"^  (\w+)", LISTING, re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_examples_of_its_own_that_work(user, command):
    text = succeed(command, "--help")
    lines = re.findall(r"^  (npfc .*)", text.partition("\nExamples:\n")[2], re.MULTILINE)
    start = "npfc -" if command == "filter" else f"npfc {command} "
    assert len(lines) > 1 and all(line.startswith(start) and len(line) <= 78 for line in lines)
    assert any(" -i " in line for line in lines) == ("\n  -i IFACE" in text)
    Path("site.rules").write_text("backup: tcp and src host 192.0.2.9 => drop\nrest: ip\n")
    Path("patterns.txt").write_text("Hello\n")
    for line in lines:
        user.enter("rm -rf out")
        if " -i " not in line:
            user.enter(line)
        elif command == "fdir":
            assert "eth0" in user.enter(f"! {line}")  # a veth is no such card
        else:
            user.enter(f"{line} &", until="listening on eth0")
            user.enter("kill $! && wait $!")
