# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The man pages, as man(1) finds and shows them."""

import re

from installed import output, run


def render(prefix, *words):
    env = {"MANWIDTH": "80", "LC_ALL": "C.UTF-8", "MANOPT": ""}
    done = run("man", "--warnings=w", "-M", prefix / "share/man", *words, env=env)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout.decode()


def test_every_call_leads_to_a_page_with_its_declaration(prefix, calls):
    pages = {call: render(prefix, "--where", "3", call).strip() for call in calls}
    texts = {page: render(prefix, "--local-file", page) for page in set(pages.values())}
    for call, page in pages.items():
        assert re.search(rf"^ +\w.*[ *]{call}\([^;]*\);$", texts[page], re.MULTILINE), call


def test_every_command_and_flag_is_in_the_page_of_npfc(prefix):
    npfc, page = prefix / "bin/npfc", render(prefix, "1", "npfc")
    listing = output(npfc, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    commands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    helps = "".join(output(npfc, command, "--help") for command in commands)
    flags = set(re.findall(r"^  (-[\w-]+)", helps, re.MULTILINE))
    assert "compile" in commands and {"-r", "--count"} <= flags
    words = set(re.findall(r"[\w-]+", page))
    assert {*commands, *flags} - words == set()


def test_the_page_of_npfc_explains_what_each_command_prints(prefix):
    words = set(re.findall(r"\w+", render(prefix, "1", "npfc")))
    assert {"src_flags", "end_offset", "user_agent", "qname", "talkers"} - words == set()
    assert "npf_http_attach" not in words


def test_the_guide_names_only_calls_that_exist(prefix, calls):
    headers = "".join(path.read_text() for path in prefix.glob("include/npf/*.h"))
    types = set(re.findall(r"struct (npf_\w+)", headers))
    pages = {path.stem for path in prefix.glob("share/man/man3/*")}
    named = set(re.findall(r"\bnpf_\w+", render(prefix, "3", "libnpf")))
    assert named & calls
    assert named - types - pages == set()


def test_mandoc_finds_no_fault(prefix):
    pages = [path for path in prefix.glob("share/man/*/*") if ".TH " in path.read_text()]
    assert pages
    done = run("mandoc", "-Tlint", "-Wwarning", *pages)
    assert (done.returncode, done.stdout.decode()) == (0, "")
