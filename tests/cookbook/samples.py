# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The files that the pages take for granted, and the traffic on their interface."""

import gzip
from ipaddress import ip_address
from pathlib import Path

from captures import SECOND, pcap, save, timed
from talk import CLIENT, Talk, datagram

QUERY = datagram(b"\0\7\1\0\0\1" + bytes(6) + b"\7example\3org\0\0\1\0\1")
TAGGED = QUERY[:12] + b"\x81\0\0\7" + QUERY[12:]
TLS = Talk(40000, 443).ask(bytes(500)).answer(bytes(8000)).close().frames
SSH = Talk(40001, 22).answer(b"SSH-2.0-x\r\n").close().frames

# The frames that are sent once a program has said this.
CUES = {"listening on": [QUERY, QUERY, *TLS], "reloaded the filter": SSH}


def web() -> list[Talk]:
    page = gzip.compress(b"<h1>Hello</h1>\n", mtime=0)
    ok = b"HTTP/1.1 200 OK\r\n"
    browsing = Talk(40002, 80).ask(b"GET /index.html HTTP/1.1\r\nHost: example.org\r\n\r\n")
    browsing.answer(ok + b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n")
    browsing.answer(b"%x\r\n%s\r\n0\r\n\r\n" % (len(page), page))
    browsing.ask(b"POST /login HTTP/1.1\r\nContent-Length: 9\r\n\r\nuser=ada\n")
    browsing.answer(b"HTTP/1.1 204 No Content\r\n\r\n")
    holed = Talk(40003, 8080).ask(b"GET /a.bin HTTP/1.1\r\n\r\n")
    holed.answer(ok + b"Content-Length: 3000\r\n\r\n" + bytes(1000))
    return [browsing, holed.lose(1, bytes(1000)).answer(bytes(1000))]


def ftp() -> list[Talk]:
    control = Talk(40004, 21).answer(b"220 Ready\r\n").ask(b"PASV\r\n")
    control.answer(b"227 Entering Passive Mode (198,51,100,7,195,80)\r\n").ask(b"RETR a\r\n")
    return [control, Talk(40005, 50000).answer(b"The file itself.\n")]


def frames() -> list[bytes]:
    others = [
        Talk(40006, 4444, (CLIENT, "203.0.113.66")).ask(b"ready").answer(b"sleep"),
        Talk(40007, 443, ("192.0.2.9", "198.51.100.9")).ask(bytes(500_000)),
    ]
    talks = [talk.close() for talk in (*web(), *ftp(), *others)]
    return [QUERY, QUERY, *TLS, *(frame for talk in talks for frame in talk.frames)]


def feed() -> bytes:
    hosts = (str(ip_address(0x0A000001 + 7 * i)) for i in range(49_999))
    lines = ["; 50,000 addresses and prefixes", "203.0.113.0/24 ; SBL1", *hosts, ""]
    return "\r\n".join(lines).encode()


# It runs from 22:13 past 23:00.
PACKETS = timed(frames(), 10 * SECOND)
CAPTURE, FEED = pcap(PACKETS), feed()


def lay_out() -> None:
    save("in.pcap", CAPTURE)
    save("in.pcap.gz", gzip.compress(CAPTURE))
    save("trunk.pcap", pcap(timed([QUERY, TAGGED, *TLS])))
    save("feed.txt", FEED)
    # A ring that has wrapped, whose older files have been compressed.
    Path("archive").mkdir()
    for name, start in (("eth0.pcap1.gz", 0), ("eth0.pcap2.gz", 150), ("eth0.pcap0", 300)):
        part = pcap(PACKETS[start : start + 150])
        save(f"archive/{name}", gzip.compress(part) if name.endswith(".gz") else part)
