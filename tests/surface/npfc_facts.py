# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The commands of npfc, their flags and the words that those take, its columns and other output."""

import json
import re
import struct
from pathlib import Path

from programs import refuse, run

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "npfc"
SAMPLES = Path(__file__).parent / "samples"
READ = "-r", SAMPLES / "traffic.pcap"
TABLES = {"flows": (), "http": (), "dns": (), "grep": ("-f", SAMPLES / "patterns.txt")}
# There is no such interface, so nothing is captured.
LIVE = "-i", "npf-none"
# With these words, each flag refuses a wrong value with a list of those that it takes.
CHOICES = {
    "--emit": ("compile",),
    "--engine": ("compile",),
    "--follow": ("filter", *READ),
    "--policy": ("streams", "--count", *READ),
    "--direction": ("filter", *LIVE),
    "--source": ("filter", *LIVE),
}
# Only an interface or rare traffic brings these out, so they are read from their tables.
WORDS = {
    "--offload": ("libnpf/live/live.c", r"levels\[\] = (.*?);"),
    "--profile": ("libnpf/nic/nic.c", r"strcmp\(ours->profile, (.*?)\)"),
    "flows reason": ("rows/flows.c", r"reasons\[\] = (.*?);"),
    "http notes": ("rows/http.c", r"names\[\] = (.*?);"),
}


def printed(*words):
    """Standard output. Warnings and totals are for people, and may change."""
    done = run(*words)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def flags(command):
    """The help leaves out tcpdump's long names, so those are tried."""
    table = (SOURCES / "option_table.c").read_text()
    aliases = dict(re.findall(r'\{ "(-[\w-]+)", "(-[\w-]+)"', table))
    listing = printed(command, "--help").partition("Options of")[2].partition("\n\n")[0]
    for flag, value in re.findall(r"^  (-[\w-]+) (\S*)", listing, re.MULTILINE):
        kind = "takes a value" if value else "stands alone"
        yield f"{command} {flag}", kind
        alias = aliases.get(flag)
        if alias and not run(command, alias, *["1"] * bool(value), "--help").returncode:
            yield f"{command} {alias}", f"is {flag}"


def choices(flag, words):
    listing = re.search(
        r"(?:there are|takes|source is) (.*?)(?:, not '\?')?$", refuse(*words, f"{flag}=?")
    )
    for word in re.split(", | and | or ", listing[1]):
        yield f"{flag}={word}", "taken"


def words_in(name, path, pattern):
    tables = "".join(re.findall(pattern, (ROOT / path).read_text(), re.DOTALL))
    for word in re.findall(r'"(.*?)"', tables):
        yield f"{name}={word}", "known"


def templates():
    """IPFIX's first set has them, after the message's header."""
    message = run("flows", *READ, "--format=ipfix").stdout
    kind, size = struct.unpack_from("!HH", message, 16)
    assert kind == 2
    pairs = struct.iter_unpack("!HH", message[20 : 16 + size])
    for template, count in pairs:
        for place in range(1, count + 1):
            element, size = next(pairs)
            yield f"ipfix template {template} field {place}", f"element {element} in {size} bytes"


def columns(command, words):
    """A column keeps its place and name, and its cell in the first row keeps its form."""
    header, first, *_ = printed(command, *READ, *words).splitlines()
    row = json.loads(printed(command, *READ, "--format=json", *words).splitlines()[0])
    for place, (name, cell) in enumerate(zip(header.split(","), first.split(","), strict=True), 1):
        yield f"{command} column {place}", f"{name}, as in '{cell}'"
    for name, cell in row.items():
        yield f"{command} key {name}", json.dumps(cell)


def facts():
    listing = printed("--help").partition("Commands:\n")[2].partition("\n\n")[0]
    commands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    yield "default command", commands[0]
    for command in commands:
        yield from flags(command)
    for flag, words in CHOICES.items():
        yield from choices(flag, words)
    for command, words in TABLES.items():
        yield from columns(command, words)
        for name, value in choices("--format", (command, *READ, *words)):
            yield f"{command} {name}", value
    for name, place in WORDS.items():
        yield from words_in(name, *place)
    yield from templates()
    for command in "filter", "streams":
        yield f"{command} --count prints", printed(command, "--count", *READ).strip()
    # Only a live capture writes them.
    metrics = (SOURCES / "live/metrics.c").read_text()
    for name in re.findall(r'\b(?:single|describe)\(page, "(\w+)"', metrics):
        yield f"metric npf_{name}", "written"
