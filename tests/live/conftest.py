# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Every test runs in a folder and a network namespace of its own, with one veth pair."""

import pytest

pytest.register_assert_rewrite("programs", "wire")

from wire import namespace, pair  # noqa: E402


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")
    with namespace():
        pair()
        yield
