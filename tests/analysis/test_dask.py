# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""npfilter.dask, on a real cluster of two worker processes."""

import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import fsspec
import pyarrow.parquet
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from fsspec.implementations.zip import ZipFileSystem

import npfilter
import npfilter.dask
from archive import rotate, tangle
from captures import ETHERNET, RAW, SECOND, START, load, pcap, pcapng, save, timed, traffic
from programs import PATIENCE, run


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return rotate(tangle(1, 8000), 12)


def sequential(*words, **options):
    return npfilter.flows(*words, **options).sort_by("flow")


def kept(files, *words):
    return [packet.data for file in files for packet in npfilter.open(file, *words)]


def test_flows(client, files):
    assert npfilter.dask.flows(files) == sequential(files)
    sets = {"some": ["192.0.2.0/30", "2001:db8::1"]}
    ours = npfilter.dask.flows("archive", "host @some", sets=sets, shares=5, idle_timeout_ns=10**8)
    chosen = npfilter.Filter("host @some", sets=sets, deep=True)
    assert ours.num_rows and ours == sequential("archive", chosen, idle_timeout_ns=10**8)


def test_export(client, files):
    done = npfilter.dask.export_flows("archive/*.pcap", "tcp", output="out")
    expected = sequential("archive/*.pcap", "tcp")
    assert (done.count, done.damaged) == (expected.num_rows, {})
    assert done.files == sorted(map(str, Path("out").resolve().iterdir()))
    assert pyarrow.parquet.read_table("out").sort_by("flow") == expected
    with pytest.raises(FileExistsError, match="out"):
        npfilter.dask.export_flows(files, output="out")


def test_filter(client, files):
    Path("archive/003.pcap").rename("plain")
    files[3] = str(save("archive/003.pcap.gz", gzip.compress(Path("plain").read_bytes())))
    done = npfilter.dask.filter(files, "udp", output="out")
    assert [Path(file).name for file in done.files] == [f"{i:03}.pcap" for i in range(12)]
    assert [packet.data for file in done.files for packet in load(file)] == kept(files, "udp")
    assert done.count == npfilter.dask.filter("archive", "udp").count == len(kept(files, "udp"))
    with pytest.raises(FileExistsError, match="archive"):
        npfilter.dask.filter("archive", output="archive")


def test_another_file_system_and_the_order_of_time(client):
    packets = timed([packet.data for packet in tangle(2, 3000)], SECOND // 10)
    files = rotate(packets, 5, folder="ring")
    with zipfile.ZipFile("ring.zip", "w") as archive:
        for i, file in enumerate(files):
            archive.write(file, f"out{(i + 2) % 5}")
    assert npfilter.dask.flows(f"zip://out*::{Path('ring.zip').resolve()}") == sequential(files)


@pytest.mark.filterwarnings("ignore::npfilter.SkipWarning")
def test_a_time_window(client):
    packets = timed([packet.data for packet in tangle(2, 3000)], SECOND)
    files = rotate(packets, 5, folder="ring")
    first = len(load(files[0])) + 9
    window = {"since": packets[first].time, "until": packets[first + 700].time}
    assert npfilter.dask.flows("ring", **window) == sequential("ring", **window)
    done = npfilter.dask.filter("ring", output="out", **window)
    assert [packet for file in done.files for packet in load(file)] == packets[first : first + 700]
    assert all(map(load, done.files))


def test_skipping_draws_a_warning_and_can_be_turned_off(client):
    slow = timed([packet.data for packet in traffic(6000, size=200)], SECOND)
    stray = slow[-1]
    files = [save("a", pcap([*slow[:300], stray, *slow[301:3000]])), save("b", pcap(slow[3000:]))]
    with pytest.warns(npfilter.SkipWarning, match="skipped 1 of 2"):
        assert npfilter.dask.filter(files, since=stray.time).count == 1
    with pytest.warns(npfilter.SkipWarning, match="skipped 1 of 2"):
        npfilter.dask.flows(files, since=stray.time)
    assert npfilter.dask.filter(files, since=stray.time, skip=False).count == 2


def test_damage_is_named_and_costs_no_other_results(client, files):
    save(files[2], Path(files[2]).read_bytes()[:-9])
    save(files[7], b"no capture")
    with pytest.warns(npfilter.CaptureWarning):
        expected, packets = sequential(files), npfilter.packets(files).num_rows
    with pytest.warns(npfilter.CaptureWarning) as caught:
        assert npfilter.dask.flows(files) == expected
        done = npfilter.dask.filter(files, output="out")
    assert [Path(name).name for name in done.damaged] == ["002.pcap", "007.pcap"]
    assert len([each for each in caught if "002.pcap: " in str(each.message)]) == 2
    assert done.count == packets == sum(len(load(file)) for file in done.files)
    with pytest.raises(npfilter.CaptureError, match="007"):
        npfilter.dask.filter(files[7])


@pytest.mark.parametrize("name", ["top", "top/*", "top/*/", "top/*/a*", "top/**/*.1", "top/.*"])
def test_local_names_mean_what_they_do_to_tables(client, monkeypatch, name):
    Path("odd[1]/top/day").mkdir(parents=True)
    monkeypatch.chdir("odd[1]")
    for i, file in enumerate(["day/a", "day/a\n\udcff.1", "b.1", ".c", "../far"]):
        save(f"top/{file}", pcap(tangle(i, 50 << i)))
    for link, target in {"latest": "day", "current": "b.1", "more": "../far"}.items():
        Path("top", link).symlink_to(target)
    assert npfilter.dask.flows(name) == sequential(name)


@pytest.mark.filterwarnings("ignore::npfilter.CaptureWarning")
@pytest.mark.filterwarnings("ignore::npfilter.SkipWarning")
@pytest.mark.parametrize("since", [None, START + 900 * SECOND])
def test_npfc_tables_and_dask_agree_on_an_untidy_folder(client, since):
    packets = timed([packet.data for packet in tangle(2, 3000)], SECOND)
    raw = [packet._replace(data=packet.data[14:]) for packet in packets]
    Path("top").mkdir()
    contents = [
        b"",
        pcap([]),
        pcap(packets[2000:])[:-5],
        gzip.compress(pcap(packets[500:1500])),
        pcapng((ETHERNET, packets[1000:1200]), (RAW, raw[1200:2100])),
        pcap(packets[:700], nano=True),
    ]
    for i, content in enumerate(contents):
        save(f"top/{i}", content)
    words = ["-r", "top", *(["--since", str(since // SECOND)] if since else [])]
    count = npfilter.dask.filter("top", "tcp", since=since).count
    assert count == npfilter.packets("top", "tcp", since=since).num_rows > 1000
    assert run(*words, "--count", "tcp").stdout == b"%d packets\n" % count
    table = npfilter.dask.flows("top", since=since)
    assert table == sequential("top", since=since)
    rows = map(json.loads, run("flows", *words, "--format=json").stdout.splitlines())
    names = ["flow", "packets", "bytes", "reason"]
    theirs = sorted([row[name] for name in names] for row in rows)
    assert theirs == [list(row.values()) for row in table.select(names).to_pylist()]


def test_no_output_takes_the_place_of_another(client):
    packets = traffic(6)
    Path("top/b").mkdir(parents=True)
    for name, packet in zip(["a", "a.gz", "a.1", "b.gz", "b/c", "語" * 85], packets, strict=True):
        save(f"top/{name}", pcap([packet]))
    done = npfilter.dask.filter("top", output="out")
    assert [packet for file in done.files for packet in load(file)] == packets


class Flaky(ZipFileSystem):
    """The first try at one file fails."""

    protocol = "flaky"

    def _open(self, path, *words, **options):
        mark = Path(self.storage_options["fo"]).with_name("failed")
        if path == "000.pcap" and not mark.exists():
            mark.touch()
            raise TimeoutError
        return super()._open(path, *words, **options)


def test_a_capture_out_of_turn_is_named(client):
    client.run(sys.path.append, str(Path(__file__).parent))
    fsspec.register_implementation("flaky", Flaky)
    storage = {"fo": shutil.make_archive(str(Path("ring").resolve()), "zip", "archive")}
    with pytest.warns(npfilter.CaptureWarning, match=r"000\.pcap: .* out of turn"):
        npfilter.dask.filter("flaky://*.pcap", storage_options=storage)


class Killer(WorkerPlugin):
    """The first worker to finish this many tasks of a kind kills itself."""

    def __init__(self, kind, count):
        self.kind, self.count, self.mark = kind, count, Path("killed").resolve()

    def transition(self, key, start, finish, **details):
        self.count -= str(key).startswith(self.kind) and finish == "executing"
        if self.count < 0 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["sift", "digest", "merge"])
def test_a_killed_worker(client, files, kind):
    client.wait_for_workers(2)
    client.run(sys.path.append, str(Path(__file__).parent))
    client.register_plugin(Killer(kind, 2), name="killer")
    try:
        if kind == "sift":
            done = npfilter.dask.filter(files, "tcp", output="out")
            assert kept(done.files) == kept(files, "tcp")
            assert len(list(Path("out").iterdir())) == len(files)
        else:
            assert npfilter.dask.flows(files, shares=8) == sequential(files)
    finally:
        client.unregister_worker_plugin("killer")
    assert Path("killed").exists()


def test_mistakes_show_before_any_work(files):
    with pytest.raises(npfilter.FilterError, match="column"):
        npfilter.dask.flows(files, "port 70000")
    with pytest.raises(FileNotFoundError, match="none"):
        npfilter.dask.filter("none*")
    with pytest.raises(TypeError, match="expression"):
        npfilter.dask.filter(files, npfilter.Filter("tcp"))


def test_the_default_is_a_local_cluster(files):
    script = "import npfilter.dask; print(npfilter.dask.filter('archive', 'udp').count)"
    with socket.socket() as dashboard:
        with suppress(OSError):
            dashboard.bind(("127.0.0.1", 8787))
            dashboard.listen()
        done = subprocess.run(
            [sys.executable, "-c", script], capture_output=True, timeout=PATIENCE, check=True
        )
    assert int(done.stdout) == len(kept(files, "udp"))
    assert b"8787" not in done.stderr
