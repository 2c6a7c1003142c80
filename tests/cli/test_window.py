# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""--since and --until."""

import gzip
import os
import random
import re
from pathlib import Path

import pytest

from archive import rotate
from captures import ETHERNET, SECOND, START, load, pcap, pcapng, save, timed, traffic
from programs import complaint, numbers, refuse, run, succeed

HOUR = 3600 * SECOND
FORMS = {
    "pcap": pcap,
    "pcapng": lambda packets: pcapng((ETHERNET, packets)),
    "gzip": lambda packets: gzip.compress(pcap(packets), 1),
}


def seconds(time):
    return f"{time // SECOND}.{time % SECOND:09}"


def window(since, until):
    return "--since", seconds(since), "--until", seconds(until)


def written(*words, **how):
    done = run(*words, "-w", "out.pcap", **how)
    assert done.returncode == 0 and re.fullmatch(rb"(npfc: skipped .*\n)?", done.stderr)
    return load("out.pcap")


@pytest.fixture(scope="module")
def day():
    """A packet a second for three hours, and large enough that each hour is worth skipping."""
    return timed([packet.data for packet in traffic(3 * 3600, size=200)], SECOND)


@pytest.mark.parametrize(
    ("zone", "time", "first"),
    [
        ("UTC", "1700000007", 7),
        ("UTC", "@1700000006.000000001", 7),
        ("UTC", "2023-11-14", 0),
        ("UTC", "2023-11-14T22:14", 40),
        ("UTC", "2023-11-14 22:13:26.5", 7),
        ("CET-1", "2023-11-14T23:13:27", 7),
        ("CET-1", "2023-11-14T22:13:27Z", 7),
        ("UTC", "2023-11-15T03:43:27+05:30", 7),
        ("UTC", "2023-11-14T17:13:27-0500", 7),
    ],
)
def test_times(day, monkeypatch, zone, time, first):
    monkeypatch.setenv("TZ", zone)
    save("a", pcap(day[:100]))
    assert written("-r", "a", "--since", time) == day[first:100]
    assert written("-r", "a", "--until", time) == day[:first]


@pytest.mark.parametrize(
    "time",
    ["today", "2023-02-30", "2023-1-1", "2023-11-14T24:00", "2023-11-14T22", "-5", "1e9"],
)
def test_what_is_no_time(time):
    assert "--since takes a time such as" in refuse("-r", "in.pcap", "--since", time)


def test_refusals():
    assert "counts seconds" in refuse("-r", "in.pcap", "--until", "1700000000000")
    assert "as 2026-03-01, or seconds as @" in refuse("-r", "in.pcap", "--until", "20260301")
    assert succeed("-r", "in.pcap", "--count", "--until", "@20260301") == "0 packets\n"
    assert "is not before" in refuse("-r", "in.pcap", "--since", "5", "--until", "5")


@pytest.mark.parametrize("form", FORMS)
def test_one_file_may_be_in_any_order(day, form):
    shuffled = day[:2000] + random.Random(1).sample(day, 3000)
    since, until = START + HOUR, START + 2 * HOUR
    expected = [packet for packet in shuffled if since <= packet.time < until]
    content = FORMS[form](shuffled)
    assert written("-r", save("a", content), *window(since, until)) == expected
    assert written("-r", "-", *window(since, until), input=content) == expected


def test_only_packets_in_the_window_are_numbered(day):
    save("a", pcap(day[:100]))
    assert numbers("-r", "a", *window(day[30].time, day[37].time), "udp") == [1, 4, 7]


def test_random_windows_on_a_folder(day):
    rng = random.Random(2)
    for name, form in zip(rotate(day, 6), [*FORMS.values()] * 2, strict=True):
        save(name, form(load(name)))
    for _ in range(12):
        first, end = sorted(rng.sample(range(len(day)), 2))
        assert written("-r", "archive", *window(day[first].time, day[end].time)) == day[first:end]


def spoiled(content):
    """Whoever reads through this meets damage, between the places that are sampled."""
    at = len(content) * 9 // 16
    return content[:at] + b"\xff" * 2000 + content[at + 2000 :]


@pytest.mark.parametrize("form", FORMS)
def test_files_outside_are_not_read(day, form):
    Path("top").mkdir()
    for hour in range(3):
        content = FORMS[form](day[3600 * hour : 3600 * (hour + 1)])
        save(f"top/{hour}", content if hour == 1 else spoiled(content))
    since, until = day[4000].time, day[5000].time
    if form == "gzip":
        # Its end cannot be sampled, so it has to have been written a day before.
        early = [packet._replace(time=packet.time - 26 * HOUR) for packet in day[:3600]]
        os.utime(save("top/0", spoiled(FORMS[form](early))), ns=(0, early[-1].time))
    assert written("-r", "top", *window(since, until)) == day[4000:5000]
    done = run("-r", "top", "--count")
    assert complaint(done.returncode, done.stderr).count("npfc: top/") == 2


@pytest.mark.parametrize("form", ["pcap", "pcapng"])
@pytest.mark.parametrize("order", [(0, 1, 0), (2, 1, 2), (0, 2, 1, 2), (2, 2, 1)])
def test_a_file_that_steps_back_in_time_is_read(day, form, order):
    joined = [packet for hour in order for packet in day[3600 * hour : 3600 * (hour + 1)]]
    words = "-r", "in.pcap", "-r", save("joined", FORMS[form](joined))
    assert written(*words, *window(day[4000].time, day[5000].time)) == day[4000:5000]


@pytest.mark.parametrize("command", ["--count --threads 1", "--count --threads 3", "flows"])
def test_skipping_is_told_and_can_be_turned_off(day, command):
    """Each of the later files hides one packet of the window."""
    Path("top").mkdir()
    save("top/now", pcap(day[:100]))
    for i, (name, form) in enumerate(sorted(FORMS.items())):
        save(f"top/{name}", form([*day[7000:7680], day[100 + i], *day[7680:]]))
    words = *command.split(), "-r", "top", "--until", seconds(day[1000].time)
    if command != "flows":
        assert re.findall("top/(.*): skipped", run(*words, "-v").stderr.decode()) == sorted(FORMS)
    assert re.search(rb"skipped 3 of 4 files .* --no-skip", run(*words).stderr)
    whole = run(*command.split(), "-r", save("whole", pcap(day[:103])))
    ours = run(*words, "--no-skip")
    assert (ours.returncode, ours.stdout, ours.stderr) == (0, whole.stdout, whole.stderr)


def test_a_modification_time_before_the_packets_is_not_believed(day):
    os.utime(save("a.gz", FORMS["gzip"](day)), (0, 0))
    assert written("-r", "in.pcap", "-r", "a.gz", "--since", seconds(day[9000].time)) == day[9000:]


def test_flows_take_the_window(day):
    rotate(day, 3)
    save("part", pcap(day[4000:4100], nano=True))
    ours = run("flows", "-r", "archive", *window(day[4000].time, day[4100].time))
    assert (ours.returncode, ours.stdout) == (0, run("flows", "-r", "part").stdout)
    assert ours.stdout.count(b"\n") > 30
