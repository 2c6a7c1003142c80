# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""npfc report."""

import html
import random
import re
from pathlib import Path

import pytest

from captures import SECOND, START, Packet, pcap, save
from programs import refuse, run
from talk import CLIENT, CLIENT6, SERVER, SERVER6, Talk, capture, datagram

TALKS = [
    Talk(1024, 80).ask(bytes(100)).answer(bytes(50_000)).close(),
    Talk(1025, 443, (CLIENT6, SERVER6)).ask(bytes(2000)).answer(bytes(5000)).close(),
    datagram(bytes(30)),
]


def report(*words, content=capture(TALKS), name="in.pcap"):  # noqa: B008
    done = run("report", "-r", save(name, content), *words)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def table(page, title):
    body = page.partition(f"<h2>{title}</h2>")[2].partition("<tbody>")[2].partition("</table>")[0]
    return [
        [re.sub("<.*?>", "", cell).strip() for cell in re.split("<t[hd][^>]*>", row)[1:]]
        for row in body.split("<tr>")[1:]
    ]


def test_the_figures():
    page = report()
    assert re.findall("<dd>([^<]*)", page)[:4] == ["56", "60.4 kB", "3", "4"]
    assert table(page, "Top talkers") == [
        [CLIENT, "2", "44", "51.9 kB", "87.0%"],
        [SERVER, "2", "44", "51.9 kB", "87.0%"],
        [CLIENT6, "1", "12", "7.72 kB", "13.0%"],
        [SERVER6, "1", "12", "7.72 kB", "13.0%"],
    ]
    ports = ["tcp 80 (http)", "tcp 443 (https)", "udp 53 (domain)"]
    assert [row[0] for row in table(page, "Top ports")] == ports
    sizes = [("under 100 B", "1"), ("100 B to 1 kB", "0"), ("1 kB to 10 kB", "1")]
    assert [(row[0], row[1]) for row in table(page, "Flow sizes")][:3] == sizes
    assert "Hits per rule" not in page


def test_a_cutoff_saves_what_the_page_says():
    def kept(*words):
        return int(run("streams", "-r", "in.pcap", "--count", *words).stdout.split()[2])

    section = report("tcp").partition("What a cutoff")[2]
    savings = re.findall(r"<th>(\d+[km])<td title='(\d+)'", section)
    assert [name for name, _ in savings] == ["1k", "4k", "10k", "32k", "100k"]
    for name, saved in savings:
        assert kept() - kept("--cutoff", name) == int(saved)


def test_hits_per_rule():
    save("site.rules", b"web: port 80 => drop\ntls: port 443\nunused: icmp\n")
    page = report("--rules", "site.rules")
    hits = [["web (drop)", "43"], ["tls", "12"], ["unused", "0"], ["no rule", "1"]]
    assert [row[:2] for row in table(page, "Hits per rule")] == hits
    assert [row[0] for row in table(page, "Top ports")] == ["tcp 443 (https)"]


def test_of_many_rules_the_busiest_come_first():
    save("site.rules", "".join(f"r{port}: dst port {port}\n" for port in range(1, 501)).encode())
    page = report("--rules", "site.rules")
    names = [row[0] for row in table(page, "Hits of the busiest rules")]
    assert names == ["r443", "r80", "r53", *(f"r{port}" for port in range(1, 18)), "no rule"]
    folded = re.findall(r"<th>r(\d+)", page.partition("<details>")[2])
    assert list(map(int, folded)) == list(range(1, 501))


def test_a_share_is_not_rounded_to_none_or_all():
    short = [datagram(b"x", port) for port in range(1024, 4024)]
    page = report(content=capture([*short, datagram(bytes(1400), 9)]))
    whole = [html.unescape(row[3]) for row in table(page, "What a cutoff would save")]
    assert whole == [">99.9%", "100.0%"]
    assert [html.unescape(row[2]) for row in table(page, "Flow sizes")][1:] == ["0.0%", "<0.1%"]


@pytest.mark.parametrize(("span", "text"), [(0, "0 ns"), (20, "20 ns"), (2500, "2.5 µs")])
def test_a_short_capture(span, text):
    packets = [Packet(START + time, datagram(b""), 100) for time in (0, span)]
    page = report(content=pcap(packets, nano=True))
    assert html.unescape(re.search("Duration<dd>([^<]*)", page)[1]) == text
    assert float(re.search(r"<rect [^>]* width='([\d.]+)'", page)[1]) < 60


@pytest.mark.parametrize("span", [1, 10**7, 90 * SECOND, 10**5 * SECOND, 2 * 10**9 * SECOND])
def test_the_chart_has_every_packet(span):
    rng = random.Random(span)
    packets = [Packet(START + rng.randrange(span), datagram(b""), 100) for _ in range(500)]
    page = report(content=pcap(packets, nano=True))
    bars = re.findall(r"<rect x='([\d.]+)' y='([\d.]+)'.*packets: (\d+)", page)
    assert sum(int(count) for _, _, count in bars) == 500
    assert all(float(x) < 1180 and float(y) >= 12 for x, y, _ in bars)
    assert 1 <= page.count("text-anchor='middle'") <= 9 or span == 1


def test_the_page_stands_alone_and_text_stays_text():
    name = "<img src=x>'\"&.pcap"
    page = report("len < 99 and len > 0", name=name)
    assert html.unescape(re.search("<title>([^<]*)", page)[1]) == name
    assert "<img" not in page and "< 99" not in page
    assert not re.search(r"<script|<link|href=|url\(|://", page)


def test_nothing_kept():
    assert re.findall("<dd>([^<]*)", report("port 9")) == ["0", "0 B", "0", "0"]


def test_the_output_file():
    assert report("-o", "out/page.html") == ""
    assert Path("out/page.html").read_text() == report()
    assert "in.pcap" in refuse("report", "-r", "in.pcap", "-o", "in.pcap")
    assert Path("in.pcap").read_bytes() == capture(TALKS)
