# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""A user's machine: NPF is installed, and `eth0` is a veth in a namespace of the test's own."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("installed", "shell")

from installed import COMPILERS, make  # noqa: E402
from samples import lay_out  # noqa: E402
from shell import shell  # noqa: E402
from wire import NEAR, namespace, pair  # noqa: E402


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    # A warning fails a program. As root, tcpdump would become a user who cannot write here.
    wrapped = {"cc": COMPILERS[".c"], "tcpdump": ["tcpdump", "-Z", "root"]}
    for name, (program, *flags) in wrapped.items():
        script = folder / "bin" / name
        command = shlex.join([shutil.which(program), *flags])
        script.write_text(
            f'#!/bin/sh\nPATH={shlex.quote(os.environ["PATH"])} exec {command} "$@"\n'
        )
        script.chmod(0o755)
    return folder


@pytest.fixture
def user(prefix, tmp_path, monkeypatch):
    settings = {
        "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "LC_ALL": "C",
        "TZ": "UTC",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    lay_out()
    with namespace():
        pair(NEAR, "eth0")
        with shell(tmp_path) as opened:
            yield opened
