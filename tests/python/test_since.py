# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""`since` and `until`."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

import npfilter
from archive import rotate
from captures import SECOND, START, pcap, save, timed, traffic

BEGIN = datetime.fromtimestamp(START // SECOND, UTC)


@pytest.fixture
def slow():
    return timed([packet.data for packet in traffic(6000, size=200)], SECOND)


@pytest.mark.parametrize(
    "time",
    [
        START + 7 * SECOND,
        BEGIN + timedelta(seconds=6, microseconds=1),
        (BEGIN + timedelta(seconds=7)).astimezone(timezone(timedelta(hours=-5))),
        (BEGIN + timedelta(seconds=7)).astimezone().replace(tzinfo=None),
    ],
)
def test_open(slow, time):
    def times(**window):
        return [packet.time_ns for packet in npfilter.open("a", **window)]

    save("a", pcap(slow[:100]))
    assert times(since=time) == [packet.time for packet in slow[7:100]]
    assert times(until=time) == [packet.time for packet in slow[:7]]


@pytest.mark.parametrize("table", [npfilter.packets, npfilter.flows])
def test_a_table_skips_the_files_outside(slow, table):
    """The first file's damage would draw a warning, if it were read."""
    first = pcap(slow[:3000])
    rotate(slow[3000:], 4)
    save("archive/first", first[:360_000] + b"\xff" * 2000 + first[362_000:])
    with pytest.warns(npfilter.SkipWarning, match="skipped . of 5 files.*skip=False"):
        ours = table("archive", since=slow[4000].time, until=slow[5000].time)
    assert ours.num_rows and ours == table(pcap(slow[4000:5000]))
    with pytest.warns(npfilter.CaptureWarning, match="first"):
        table(Path("archive"))


def test_without_skipping_a_stray_packet_is_found(slow):
    stray = slow[300]._replace(time=slow[-1].time)
    files = [save("a", pcap([*slow[:300], stray, *slow[301:3000]])), save("b", pcap(slow[3000:]))]
    with pytest.warns(npfilter.SkipWarning, match="skipped 1 of 2"):
        assert npfilter.packets(files, since=stray.time).num_rows == 1
    assert npfilter.packets(files, since=stray.time, skip=False).num_rows == 2
    assert npfilter.packets(files[0], since=stray.time).num_rows == 1


def test_mistakes():
    with pytest.raises(TypeError, match="since is a datetime"):
        npfilter.flows(pcap([]), since=1.5)
    with pytest.raises(ValueError, match="later"):
        npfilter.packets(pcap([]), since=2, until=1)
