# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Wrong options, missing privileges, and interfaces that fail."""

import pwd
import re
import subprocess
from pathlib import Path

import pytest

from captures import save
from connections import parse_csv
from mixture import numbered
from programs import NPFC, complaint, refuse, wait_until
from wire import FAR, frames_of, ip, listening, metrics, pair, send


def holding(*capabilities):
    """A command that starts another as root, with only these."""
    kept = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ["setpriv", f"--bounding-set={kept}", "--inh-caps=-all"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-i nowhere", "nowhere"),
        ("-i far -r in.pcap", "-i and -r"),
        ("-i far tcp prot 80", "column 5"),
        ("-i far -Q up", "-Q takes in, out or inout"),
        ("-i far -y IEEE802_11", "IEEE802_11"),
        ("-i far -Z no-such-user", "no user 'no-such-user'"),
        ("-i far --source steam", "steam"),
        ("-i far --offload steam", "steam"),
        ("-i far --forward nowhere", "nowhere"),
        ("-i far --chunk-size 9g", "a chunk is larger than the limit of 16 MiB"),
        ("-i far --threshold 10", "--threshold needs --buddies"),
        *(
            (f"-i far --cpus {text}", "--cpus takes")
            for text in ("1-0", "0,", "-1", "0-1024", "0x")
        ),
    ],
)
def test_a_wrong_option_changes_no_file(line, message):
    save("out.pcap", b"precious")
    assert message in refuse("-w", "out.pcap", *line.split())
    assert Path("out.pcap").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--fdir", "far"),
        ("--fdir -i near", "one interface"),
        ("--fdir -Z nobody", "-Z"),
        ("--source kmod -c 1", "-c does not go"),
        ("--profile flex", "needs --fdir"),
    ],
)
def test_wrong_options_for_streams(line, message):
    assert message in refuse("streams", "--count", "-i", FAR, *line.split())


@pytest.mark.parametrize("name", ["filter", "out.pcap", "link", "-", "no/folder"])
def test_metrics_replace_nothing_else(name):
    save("filter", b"udp")
    Path("link").symlink_to("elsewhere")
    assert name in refuse("-i", FAR, "-F", "filter", "-w", "out.pcap", "--metrics", name)
    assert Path("filter").read_bytes() == b"udp" and Path("link").is_symlink()


@pytest.mark.parametrize(
    ("held", "source", "missing"),
    [([], "packet", "CAP_NET_RAW"), (["net_raw"], "xdp", "CAP_(BPF|NET_ADMIN)")],
)
def test_a_missing_privilege_is_named(held, source, missing):
    command = [*holding(*held), NPFC, "-i", FAR, "--source", source]
    done = subprocess.run(command, capture_output=True, check=False, timeout=60)
    assert re.search(missing, complaint(done.returncode, done.stderr))


def test_without_ebpf_the_filter_falls_back_and_says_so():
    words = "-i", FAR, "-v", "-w", "out.pcap", "port 53"
    with listening(*words, through=holding("net_raw")) as npfc:
        send(numbered(3, port=54) + numbered(3))
        errors = npfc.stop().errors
    assert frames_of("out.pcap") == numbered(3)
    # Some kernels let anyone load a socket filter.
    if int(Path("/proc/sys/kernel/unprivileged_bpf_disabled").read_text()):
        assert "kernel filter cbpf" in errors and re.search("warning: .*CAP_BPF", errors)


@pytest.mark.parametrize("words", [["-w", "out/file"], ["flows", "-o", "out/file"]], ids=str)
def test_another_user(words):
    user = pwd.getpwnam("nobody")
    Path().chmod(0o777)
    save("filter", b"port 54").chmod(0o644)
    with listening(*words, "-i", FAR, "-Z", "nobody", "-F", "filter", extra_groups=[0]) as npfc:
        for task in Path(f"/proc/{npfc.process.pid}/task").iterdir():
            status = dict(re.findall(r"(\w+):\s*(.*)", (task / "status").read_text()))
            assert set(status["Uid"].split()) == {str(user.pw_uid)}
            assert set(status["Gid"].split() + status["Groups"].split()) == {str(user.pw_gid)}
            assert int(status["CapPrm"], 16) == 0
        save("filter", b"udp and (port 53 or greater 1000)")
        assert npfc.reload()
        send(numbered(3) + numbered(2, port=54))
        npfc.stop()
    assert {Path(name).stat().st_uid for name in ("out", "out/file")} == {user.pw_uid}
    kept = parse_csv(Path("out/file").read_text()) if "flows" in words else frames_of("out/file")
    assert len(kept) == 3


def test_another_users_reload_turns_to_classic_bpf():
    Path().chmod(0o777)
    save("filter", b"port 54").chmod(0o644)
    with listening(
        "-i", FAR, "--count", "-Z", "nobody", "-F", "filter", "--metrics=npf.prom"
    ) as npfc:
        save("filter", b"udp and (port 53 or greater 1000)")
        assert npfc.reload()
        send(numbered(3) + numbered(2, port=54))
        assert npfc.stop().output == "3 packets\n"
    assert metrics()["filtered_packets_total.user"] == 0


def test_another_user_keeps_the_filter_that_af_xdp_has():
    Path().chmod(0o777)
    save("filter", b"port 53").chmod(0o644)
    with listening("-i", FAR, "--count", "-Z", "nobody", "-F", "filter", "--source=xdp") as npfc:
        save("filter", b"udp and greater 1000")
        assert not npfc.reload()
        send(numbered(3))
        npfc.await_captured(3)
        assert npfc.stop().output == "3 packets\n"


def test_another_user_cannot_overwrite_what_root_could():
    Path().chmod(0o777)
    save("out.pcap", b"precious").chmod(0o664)
    assert "Permission denied" in refuse("-i", FAR, "-Z", "nobody", "-w", "out.pcap")
    assert Path("out.pcap").read_bytes() == b"precious"


FATES = pytest.mark.parametrize("fate", ["link set far down", "link del far"])


@FATES
@pytest.mark.parametrize("source", ["--queues=1", "--queues=2", "--source=xdp", "--source=pcap"])
def test_an_interface_fails(fate, source):
    frames = numbered(100)
    with listening("-i", FAR, source, "-w", "out.pcap") as npfc:
        send(frames)
        if "source" in source:
            npfc.await_captured(100)
        ip(fate)
        ending = npfc.wait(1)
    assert len(re.findall(r"(?m)^npfc: .*far.*(down|gone|away|removed)", ending.errors)) == 1
    assert sorted(frames_of("out.pcap")) == sorted(frames)
    assert ending.counts["captured"] == 100


@FATES
def test_flows_are_closed_when_an_interface_fails(fate):
    with listening("flows", "-i", FAR) as npfc:
        send(numbered(7))
        ip(fate)
        assert len(parse_csv(npfc.wait(1).output)) == 7


@pytest.mark.parametrize("words", [[], ["--queues=2", "--buddies=2"]], ids=str)
def test_the_file_gets_all_that_was_captured_when_forwarding_fails(words):
    pair("onward", "beyond")
    frames = numbered(1000)
    with listening("-i", FAR, "--forward=onward", "-w", "out.pcap", *words) as npfc:
        with npfc.frozen():
            ip("link del onward")
            send(frames)
        ending = npfc.wait(1)
    assert ending.errors.count("onward: the interface has gone away") == 1
    assert sorted(frames_of("out.pcap")) == sorted(frames)
    assert ending.counts["not forwarded"] == 1000


def test_an_interface_that_is_down():
    ip("link set far down")
    assert re.search("far.* down", refuse("-i", FAR))


@pytest.mark.parametrize("source", ["packet", "xdp", "pcap"])
def test_nothing_stays_attached_after_a_kill(source):
    def state():
        sockets = Path("/proc/thread-self/net/packet").read_text()
        return ip("-d link show far"), sockets

    before = state()
    with listening("-i", FAR, "--source", source, "port 53") as npfc:
        assert state() != before
        npfc.process.kill()
    wait_until(lambda: state() == before)
