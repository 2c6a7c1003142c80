# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Running npfc under caps on memory and CPU time, with input that need not end."""

import resource
import shlex
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from programs import PATIENCE, started

KIB, MIB = 1 << 10, 1 << 20
CPU_SECONDS = 20


def capped(line, pieces=(), mib=64):
    """The status, output and errors of a run that is fed for as long as it reads."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mib * MIB, mib * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    output, errors, pieces = Path("output"), Path("errors"), iter(pieces)
    with (
        output.open("wb") as stdout,
        errors.open("wb") as stderr,
        started(*shlex.split(line), stdout=stdout, stderr=stderr, preexec_fn=cap) as npfc,
    ):
        with suppress(BrokenPipeError), npfc.stdin:
            for piece in pieces:
                more = islice(pieces, 16 * KIB // max(len(piece), 1))
                npfc.stdin.write(b"".join(chain([piece], more)))
        npfc.wait(PATIENCE)
    return npfc.returncode, output.read_text(), errors.read_text(errors="replace")
