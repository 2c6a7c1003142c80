# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Each test has a network namespace of its own, with a quiet veth pair from `near` to `far`."""

import os

import pytest

from wire import namespace, pair


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin")
    # tcpdump does not free all, and in a jail there is no /proc to look for leaks with.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    with namespace():
        pair()
        yield
