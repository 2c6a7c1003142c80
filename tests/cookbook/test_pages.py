# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""docs/cookbook.md and docs/migrating.md."""

import re
from pathlib import Path

import pytest

from installed import ROOT
from pages import File, parse
from wire import frames_of

PAGES = [(ROOT / "docs" / name).read_text() for name in ("cookbook.md", "migrating.md")]
SECTIONS = [section for page in PAGES for section in parse(page)]


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.title)
def test_a_section_prints_what_it_shows(user, section):
    for step in section.steps:
        if isinstance(step, File):
            Path(step.name).write_text(step.text)
            continue
        leaves_a_job = step.line.endswith("&") or step.line.startswith("kill -")
        printed = user.enter(step.line, step.output if leaves_a_job else "")
        assert [line.rstrip() for line in printed.splitlines()] == step.output.splitlines(), step


@pytest.mark.parametrize("pair", [pair for section in SECTIONS for pair in section.pairs], ids=str)
def test_both_commands_of_a_row_do_the_same(user, pair):
    def result(line):
        user.enter(f"{line} >printed")
        written = Path("out.pcap")
        frames = frames_of(written) if written.exists() else []
        written.unlink(missing_ok=True)
        return Path("printed").read_text(), frames

    before, after = map(result, pair)
    assert before == after
    assert after not in (("", []), ("0 packets\n", []))


def test_the_calls_that_are_named_exist(prefix):
    peers = map(Path, ["/usr/include/pcap/pcap.h", "/usr/include/nids.h"])
    headers = "".join(path.read_text() for path in [*prefix.glob("include/npf/*.h"), *peers])
    named = set(re.findall(r"`(?:struct )?((?:npf|pcap|nids)_\w+)`", "".join(PAGES), re.IGNORECASE))
    assert {"npf_match", "pcap_loop", "NIDS_DATA"} <= named
    assert named - set(re.findall(r"\w+", headers)) == set()


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nnpfc -D\n```\n",
        "```console\nnpfc -D\n```\n",
        "This is `a.c`:\n\n```c\nint a;\n```\n",
        "- A list:\n  ```console\n  $ npfc -D\n  ```\n",
        "~~~\nnpfc -D\n~~~\n",
        "Run:\n\n    npfc -D\n",
        "Run `npfc -D`.\n",
        "| To list | `npfc -D` |\n",
    ],
)
def test_what_would_not_be_run_is_refused(page):
    with pytest.raises(ValueError):
        parse(page)
