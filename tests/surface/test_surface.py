# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""All that is on record still holds, and the comparison tells a break from an addition."""

import shutil

import pytest

import c_facts
from records import PARTS, breaks, read


@pytest.mark.parametrize("part", PARTS)
def test_the_record_holds(part):
    recorded = read(part)
    assert recorded
    found = breaks(recorded, dict(PARTS[part]()))
    assert not found, "\n".join(found)


@pytest.fixture
def edit(tmp_path):
    """Change a copy of the headers, and return the names of the facts that break."""
    shutil.copytree(c_facts.ROOT / "include", tmp_path / "include")

    def apply(*changes):
        for header, old, new in changes:
            path = tmp_path / "include/npf" / header
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new, 1))
        found = breaks(read("c"), dict(c_facts.library(tmp_path)))
        return {line.partition(":")[0] for line in found}

    return apply


def test_changed_declarations_are_breaks(edit):
    assert edit(
        ("base.h", "npf_link_name(uint32_t", "npf_link_name(uint64_t"),
        ("base.h", "NPF_LINK_RAW = 101", "NPF_LINK_RAW = 12"),
        ("set.h", "NPF_MEMBER_TEXT 96", "NPF_MEMBER_TEXT 64"),
        ("set.h", "high[16];", "high[16], more[4];"),
        ("bpf.h", "jt, jf", "jf, jt"),
    ) >= {
        "npf_link_name@NPF_0.1",
        "NPF_LINK_RAW",
        "NPF_MEMBER_TEXT",
        "struct npf_member",
        "npf_bpf_insn.jt",
    }


def test_new_declarations_are_not(edit):
    assert not edit(
        ("base.h", "NPF_LINK_RAW = 101,", "NPF_LINK_RAW = 101, NPF_LINK_NEW = 999,"),
        ("base.h", "message[260];", "message[260]; uint64_t more;"),
        ("capture.h", "uint32_t reserved;", "uint32_t meant;"),
    )


def test_padding_is_refused(edit):
    with pytest.raises(AssertionError, match=r"padding size of '.*npf_diag'"):
        edit(("base.h", "message[260];", "message[260]; uint32_t more;"))


@pytest.mark.parametrize(
    ("now", "holds"),
    [
        ("(a, b=1, new=0, *, c=2, newer=0)", True),
        ("(a=0, b=1, c=2)", True),
        ("(a, b=1)", False),
        ("(a, b=5, *, c=2)", False),
        ("(a, b, *, c=2)", False),
        ("(a, new=0, b=1, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, /, b=1, *, c=2)", False),
        ("(a, b=1, *, c=2, new)", False),
        ("attribute", False),
    ],
)
def test_a_signature_may_only_take_more(now, holds):
    assert (not breaks({"f": "(a, b=1, *, c=2)"}, {"f": now})) == holds
