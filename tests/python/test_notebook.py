# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What a notebook shows of a filter."""

from xml.etree import ElementTree

import npfilter
from programs import succeed


def parsed(filter):
    return ElementTree.fromstring(filter._repr_html_().replace("<details open>", "<details>"))


def lines(element, depth=0):
    for child in element:
        if child.tag == "details":
            yield "  " * depth + child.find("summary/b").text
            yield from lines(child.find("div"), depth + 1)
        else:
            yield "  " * depth + child.text


def test_the_tree_is_the_listing():
    text = "tcp port 80 or (udp and not host 192.0.2.1 and ip[8] & 3 < 2)"
    assert list(lines(parsed(npfilter.Filter(text)))) == succeed("compile", text).splitlines()
    assert list(lines(parsed(npfilter.Filter()))) == ["no rules"]


def test_names_stay_text_and_a_long_filter_is_cut():
    filter = npfilter.Filter()
    for port in range(100):
        filter.add(f"port {port}", name="<script>")
    shown = list(lines(parsed(filter)))
    assert shown[0] == "rule <script>"
    assert len(shown) == 501 and shown[-1].endswith(" more lines")
