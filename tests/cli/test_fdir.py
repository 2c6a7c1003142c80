# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What npfc fdir prints. Installing is tested in the guest."""

from pathlib import Path

import pytest

from programs import refuse, run

START = "ethtool -N DEV flow-type "


def plan(rules: str, *options: str) -> tuple[list[str], str]:
    Path("site.rules").write_text(rules.replace("; ", "\n") + "\n")
    done = run("fdir", "--rules", "site.rules", *options)
    assert done.returncode == 0
    lines = done.stdout.decode().splitlines()
    assert all(line.startswith(START) for line in lines)
    return [line.removeprefix(START) for line in lines], done.stderr.decode()


@pytest.mark.parametrize(
    ("rules", "lines"),
    [
        ("a: src host 192.0.2.9 => drop; b: ip", ["ip4 src-ip 192.0.2.9 action -1"]),
        (
            "a: tcp and dst net 10.1.0.0/16 and src portrange 1024-2047 => queue 3",
            ["tcp4 dst-ip 10.1.0.0 m 0.0.255.255 src-port 1024 m 0x3ff action 3"],
        ),
        (
            "a: dst port 53 => drop; b: udp dst port 53 => queue 1; c: ip",
            ["tcp4 dst-port 53 action -1", "udp4 dst-port 53 action -1"],
        ),
        (
            "a: src net 10.0.0.0/31 => drop; b: src host 10.0.0.7 => drop",
            [f"ip4 src-ip 10.0.0.{last} action -1" for last in (7, 0, 1)],
        ),
        (
            "a: tcp dst port 22; b: tcp dst port 80 => drop; c: ip",
            ["tcp4 dst-port 80 action -1"],
        ),
    ],
)
def test_lines(rules: str, lines: list[str]):
    assert plan(rules)[0] == lines


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("a: tcp", "it neither drops nor names a queue"),
        ("a: ip6 host ::1 => drop", "it matches no untagged IPv4"),
        ("a: tcp and ip[8] = 1 => drop", "the NIC matches only"),
        ("a: tcp and not port 22 => drop", "the NIC matches only"),
        ("a: tcp => queue 64", "the NIC has no such queue"),
        ("b: port 22; a: src host 10.0.0.1 => drop", "rule b may keep a frame that"),
        ("a: tcp dst port 80 => drop; b: not arp", "rule b may keep a frame with a VLAN tag"),
        ("a: tcp dst port 80 => drop; b: not vlan", "rule b may keep a frame with a SNAP"),
        ("a: tcp dst port 0 => drop; b: ip", "rule b may keep a fragment"),
    ],
)
def test_reasons(rules: str, reason: str):
    lines, said = plan(rules)
    assert not lines
    assert f"rule a stays in software: {reason}" in said


def test_deep_mode_sees_through_tags_and_spares_tunnels():
    rules = "a: dst host 10.0.0.1 => drop; b: greater 1"
    lines, said = plan(rules, "--deep")
    assert lines == ["tcp4 dst-ip 10.0.0.1 action -1"]
    assert "rule a stays partly in software: what the NIC would match may be a tunnel" in said
    assert plan(rules, "--deep", "--no-tunnels")[0] == ["ip4 dst-ip 10.0.0.1 action -1"]


def test_the_mask_that_offloads_most_wins_until_the_table_is_full():
    hosts = {f"10.0.{i // 250}.{i % 250 + 1}" for i in range(3000)}
    Path("feed.txt").write_text("\n".join(hosts))
    rules = "a: tcp dst port 80 => drop; b: src host @bad => drop; c: ip"
    lines, said = plan(rules, "--set", "bad=feed.txt")
    assert len(lines) == len(set(lines)) == 2046
    assert set(lines) < {f"ip4 src-ip {host} action -1" for host in hosts}
    assert "rule a stays in software: a port has one mask" in said
    assert "rule b stays partly in software: the NIC has no room" in said


def test_a_mask_that_no_rule_has_can_fit_both_directions():
    lines, said = plan("a: ip host 192.0.2.9 and net 10.0.0.0/30 => drop; b: ip")
    ends = [("192.0.2.9", f"10.0.0.{last}") for last in range(4)]
    ends += [pair[::-1] for pair in ends]
    assert sorted(lines) == sorted(f"ip4 src-ip {a} dst-ip {b} action -1" for a, b in ends)
    assert "rule a" not in said


def test_refusals():
    assert "--clear needs -i" in refuse("fdir", "--clear")
    assert "--clear takes no filter" in refuse("fdir", "--clear", "-i", "absent0", "tcp")
    assert "there is no interface 'absent0'" in refuse("fdir", "-i", "absent0", "tcp")
