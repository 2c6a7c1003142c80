# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The commands of npfc, their flags and the words that those take, its columns and metrics."""

import json
import re
from pathlib import Path

from programs import refuse, run

SOURCES = Path(__file__).parents[2] / "npfc"
SAMPLES = Path(__file__).parent / "samples"
READ = "-r", SAMPLES / "traffic.pcap"
TABLES = {"flows": (), "http": (), "dns": (), "grep": ("-f", SAMPLES / "patterns.txt")}
# Each refuses this word with a list of those that it takes.
CHOICES = {
    "--emit": ("compile",),
    "--engine": ("compile",),
    "--follow": ("filter", *READ),
    "--policy": ("streams", "--count", *READ),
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
    listing = re.search(r"(?:there are|takes) (.*?)(?:, not '\?')?$", refuse(*words, f"{flag}=?"))
    for word in re.split(", | and | or ", listing[1]):
        yield f"{flag}={word}", "taken"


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
    for command in "filter", "streams":
        yield f"{command} --count prints", printed(command, "--count", *READ).strip()
    # Only a live capture writes them.
    metrics = (SOURCES / "live/metrics.c").read_text()
    for name in re.findall(r'\b(?:single|describe)\(page, "(\w+)"', metrics):
        yield f"metric npf_{name}", "written"
