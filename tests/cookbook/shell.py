# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""A shell that is typed into, while traffic comes to whatever listens in it."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from programs import wait_until
from samples import CUES
from wire import send


class Shell:
    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self.process, self.screen, self.status = process, folder / "screen", folder / "status"
        self.seen = 0

    def enter(self, line: str, until: str = "") -> str:
        """What a command prints. If it leaves work to a job, give a part of its last line."""
        assert self.process.stdin
        self.status.write_text("")
        self.process.stdin.write(f"{{ {line}\n}} </dev/null; echo $? >'{self.status}'\n".encode())
        cues, text = dict(CUES), ""

        def ended() -> bool:
            nonlocal text
            assert self.process.poll() is None, self.screen.read_text()
            status = self.status.read_text()
            text = self.screen.read_text()[self.seen :]
            for cue in [cue for cue in cues if cue in text]:
                send(cues.pop(cue))
            return bool(status) and (not until or (until in text and text.endswith("\n")))

        wait_until(ended)
        self.seen += len(text)
        assert self.status.read_text() == "0\n", f"{line}\n{text}"
        return text


@contextmanager
def shell(folder: Path) -> Iterator[Shell]:
    """`folder` takes its own files. Both streams go to one, as on a terminal."""
    with (folder / "screen").open("ab") as screen:
        streams = {"stdin": subprocess.PIPE, "stdout": screen, "stderr": screen}
        command = ["bash", "--norc", "-o", "pipefail"]
        with subprocess.Popen(command, bufsize=0, start_new_session=True, **streams) as process:
            try:
                yield Shell(process, folder)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
