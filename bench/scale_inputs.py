# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The inputs of scale.py. Each is written to the current folder, at any size."""

import random
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from socket import inet_ntoa

from captures import ETHERNET, UDP, pcap, pcapng, save, timed, traffic
from connections import CLIENT, SERVER, Connection, capture, datagram, frame, udp
from harness import run

# A line for the shell, and the number that its output must start with.
Job = tuple[str, int]


@dataclass(frozen=True)
class Case:
    size: int
    title: str
    prepare: Callable[[int], Job]
    flat: bool = False  # whether memory should be the same at any size


# A third of them are UDP.
PACKETS = traffic(3000)
# Each filter below matches this packet only by the `udp` at its end.
PROBE = pcap(timed([datagram(b"")]))
COUNT = "npfc -r in.pcap --count"
ROWS = "--format json | wc -l"


def shell(line: str) -> None:
    run(["sh", "-c", line])


def scatter(i: int) -> int:
    """Distinct numbers of 26 bits, in no order."""
    return i * 0x9E3779B1 % 2**26


def host(i: int) -> str:
    return inet_ntoa((2**26 + scatter(i)).to_bytes(4))


def net(i: int) -> str:
    length = 22 + i % 9
    return f"{inet_ntoa((2**30 + (scatter(i) << 4) & -1 << 32 - length).to_bytes(4))}/{length}"


def span(i: int) -> str:
    first = 2**30 + (scatter(i) << 4)
    return "-".join(inet_ntoa(end.to_bytes(4)) for end in (first, first + i % 999))


def host6(i: int) -> str:
    return f"2001:{scatter(i) >> 16:x}:{scatter(i) & 0xFFFF:x}::"


def port(i: int) -> int:
    return 6000 + i * 7919 % 59_000


# Captures


def packets(form: str, pack: str, command: str, thousands: int) -> Job:
    def build(count: int) -> bytes:
        some = PACKETS[:count]
        return bytes(pcap(some) if form == "pcap" else pcapng((ETHERNET, some)))

    head = build(0)
    save("in.pcap", head + build(999)[len(head) :] * thousands)
    if pack:
        shell(f"{pack} -1 <in.pcap >packed && mv packed in.pcap")
    return command, 333 * thousands


def files(count: int) -> Job:
    Path("in").mkdir()
    for i in range(count):
        save(f"in/{scatter(i)}.pcap", pcap([PACKETS[i % 3000]]))
    return "npfc -r in --threads 2 --count", count


def interfaces(count: int) -> Job:
    save("in.pcap", pcapng(*[(ETHERNET, PACKETS[:1])] * count))
    return f"{COUNT} -w out.pcapng udp", count


def sections(count: int) -> Job:
    save("in.pcap", pcapng((ETHERNET, PACKETS[:1])) * count)
    return f"{COUNT} -w out.pcapng udp", count


# Filters


def text(lines: Iterable[str], command: str) -> Job:
    Path("text").write_text("\n".join(lines) + "\n")
    save("in.pcap", PROBE)
    return command, 1


def terms(term: Callable[[int], str], count: int, command: str = f"{COUNT} -F text") -> Job:
    return text([*map(term, range(count)), "udp"], command)


def rules(rule: Callable[[int], str], count: int, flags: str = "") -> Job:
    lines = [*(f"r{i}: {rule(i)}" for i in range(count)), "last: udp"]
    return text(lines, f"{COUNT} --rules text {flags}")


def members(member: Callable[[int], str], field: str, count: int) -> Job:
    return text(map(member, range(count)), f"{COUNT} --set s=text '{field} @s or udp'")


def outputs(count: int) -> Job:
    command, _ = rules(lambda i: f"src host {host(i)}", count, "--split out")
    capture([datagram(b"", host(i)) for i in range(count)] * 10)
    return command, 10 * count


def exported(flags: str, term: Callable[[int], str], count: int) -> Job:
    return terms(term, count, f"npfc compile {flags} -F text -o out && echo 1")


def imported(term: Callable[[int], str], count: int) -> Job:
    shell(exported("-ddd", term, count)[0])
    return f"{COUNT} --bpf out", 1


def session(i: int) -> str:
    return f"tcp and src host {host(i)} and dst port {port(i)}"


def unindexed(i: int) -> str:
    return f"tcp[4:4] > {scatter(i)} and len > {i}"


def either(term: Callable[[int], str]) -> Callable[[int], str]:
    return lambda i: f"({term(i)}) or"


HOSTS, SESSIONS = either(lambda i: f"host {host(i)}"), either(session)
TERMS = {
    "hosts": (5000, HOSTS),
    "nets": (5000, either(lambda i: f"net {net(i)}")),
    "ports": (5000, either(lambda i: f"port {port(i)}")),
    "hosts and ports by turns": (2000, lambda i: HOSTS(i) if i % 2 else f"port {port(i)} or"),
    "excluded hosts": (5000, lambda i: f"not host {host(i)} and"),
    "sessions": (2000, SESSIONS),
    "comparisons": (2000, either(unindexed)),
    "sums": (2000, either(lambda i: f"ip[{i % 20}] + len * {i} = {2**30 + i}")),
    "clauses": (2000, lambda i: f"(udp or host {host(i)} or port {port(i)}) and"),
}
MEMBERS: dict[str, tuple[int, str, Callable[[int], str]]] = {
    "IPv4 addresses": (50_000, "host", host),
    "IPv4 prefixes": (50_000, "host", net),
    "IPv4 ranges": (10_000, "host", span),
    "IPv6 addresses": (50_000, "host", host6),
    "IPv6 prefixes": (50_000, "host", lambda i: f"{host6(i)}/{48 + i % 80}"),
    "MAC addresses": (50_000, "ether host", lambda i: (2**41 + scatter(i)).to_bytes(6).hex(":")),
    "port ranges": (20_000, "port", lambda i: f"{port(i)}-{port(i) + i % 500}"),
}


# Streams


def flows(command: str, count: int) -> Job:
    shell(f"mktrace --syn-flood --packets {count} >in.pcap")
    return command, count


def connections(count: int, at_once: int | None = None) -> Job:
    options = f"--packets {100 + count * 20} --flows {at_once or count} --snaplen 80"
    shell(f"mktrace {options} >in.pcap 2>totals")
    return f"npfc flows -r in.pcap tcp {ROWS}", int(Path("totals").read_text().split()[0])


def segments(order: Callable[[list[bytes]], list[bytes]], count: int) -> Job:
    """All of them wait for the first, which comes last."""
    one = Connection()
    opening, first = one.open(), one.send(0, b"first")
    capture([*opening, *order([one.send(0, b"8 bytes.") for _ in range(count)]), first], step=1000)
    return "npfc streams -r in.pcap --count | cut -d' ' -f3", 5 + 8 * count


def shuffled(frames: list[bytes]) -> list[bytes]:
    return random.Random(1).sample(frames, len(frames))


def fragments(datagrams: int, pieces: int) -> Job:
    whole = udp(bytes(8 * pieces), 5000, 5001)
    frames = [
        frame(host(i), SERVER, UDP, whole[8 * at : 8 * at + 8], at | (at < pieces) << 13)
        for i in range(datagrams)
        for at in range(pieces + 1)
    ]
    capture(shuffled(frames), step=1000)
    return f"npfc flows -r in.pcap {ROWS}", datagrams


def exchanges(command: str, talks: int, each: int) -> Job:
    request = b"GET /index.html HTTP/1.1\r\nHost: example.org\r\n\r\n"
    response = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
    frames = []
    for one in (Connection(hosts=(host(i), SERVER)) for i in range(talks)):
        frames += [one.send(*turn) for turn in [(0, request), (1, response)] * each]
    capture(frames)
    return command, talks * each


def queries(command: str, count: int) -> Job:
    def query(i: int) -> bytes:
        return struct.pack("!6H", i % 65536, 0x100, 1, 0, 0, 0) + b"\6%06d\3org\0\0\1\0\1" % i

    capture(datagram(query(i), CLIENT) for i in range(count))
    return command, count


def patterns(pattern: str, flags: str, count: int) -> Job:
    Path("text").write_text("\n".join(pattern.format(f"{scatter(i):08}") for i in range(count)))
    capture(Connection().talk(b"key00000000=1;"))
    return f"npfc grep -r in.pcap -f text {flags} --count", 1


def table(name: str) -> str:
    return f"""python -c 'import npfilter; print(len(npfilter.{name}("in.pcap")))'"""


def report(count: int) -> Job:
    return flows("npfc report -r in.pcap | grep -c '</html>'", count)[0], 1


def streamed_table(thousands: int) -> Job:
    rows = 'sum(map(len, npfilter.packets("in.pcap", "udp", batches=True)))'
    return packets("pcap", "", f"python -c 'import npfilter; print({rows})'", thousands)


COPY, HTTP = f"{COUNT} -w /dev/null udp", f"npfc http -r in.pcap {ROWS}"
CASES = {
    "captures": [
        Case(200, "thousand packets, pcap", partial(packets, "pcap", "", COPY), flat=True),
        Case(200, "thousand packets, pcapng", partial(packets, "pcapng", "", COPY), flat=True),
        *(
            Case(100, f"thousand packets, {tool}", partial(packets, "pcap", tool, COPY), flat=True)
            for tool in ("gzip", "zstd", "lz4", "xz")
        ),
        Case(1000, "files in a folder", files),
        Case(6000, "pcapng interfaces", interfaces),
        Case(20_000, "pcapng sections", sections),
    ],
    "expressions": [Case(n, title, partial(terms, term)) for title, (n, term) in TERMS.items()],
    "rules": [
        Case(5000, "indexed rules", partial(rules, session)),
        Case(2000, "other rules", partial(rules, unindexed)),
        Case(500, "outputs of --split", outputs),
    ],
    "lists": [
        Case(n, title, partial(members, member, field))
        for title, (n, field, member) in MEMBERS.items()
    ],
    "programs": [
        Case(800, "hosts to classic BPF", partial(exported, "-ddd", HOSTS)),
        # Threading their jumps is quadratic until its fixed store of hops is spent, near 1,500.
        Case(400, "sessions to classic BPF", partial(exported, "-ddd", SESSIONS)),
        Case(800, "hosts from classic BPF", partial(imported, HOSTS)),
        Case(200, "sessions from classic BPF", partial(imported, SESSIONS)),
        Case(5000, "hosts to eBPF", partial(exported, "--emit=ebpf", HOSTS)),
    ],
    "streams": [
        Case(50_000, "flows", partial(flows, f"npfc flows -r in.pcap {ROWS}")),
        Case(3000, "open connections", connections),
        Case(5000, "segments held, in order", partial(segments, list)),
        Case(5000, "segments held, shuffled", partial(segments, shuffled)),
        Case(3000, "datagrams in fragments", lambda count: fragments(count, 1)),
        Case(800, "fragments in each of 8 datagrams", partial(fragments, 8)),
        Case(3000, "HTTP connections", lambda count: exchanges(HTTP, count, 1)),
        Case(3000, "HTTP exchanges in one", partial(exchanges, HTTP, 1), flat=True),
        Case(5000, "DNS queries", partial(queries, f"npfc dns -r in.pcap {ROWS}"), flat=True),
        Case(2000, "literals for grep", partial(patterns, "key{}=", "--literal")),
        Case(200, "patterns for grep", partial(patterns, "key{}=[0-9]+;", "")),
        Case(50_000, "flows in a report", report),
    ],
    "tables": [
        Case(50_000, "rows of flows", partial(flows, table("flows"))),
        Case(100_000, "rows of packets", partial(flows, table("packets"))),
        Case(3000, "rows of HTTP", partial(exchanges, table("http"), 1)),
        Case(5000, "rows of DNS", partial(queries, table("dns"))),
        Case(500, "thousand packets, in batches", streamed_table, flat=True),
    ],
}
