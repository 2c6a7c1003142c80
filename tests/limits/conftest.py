# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Every test runs in a folder of its own, which holds in.pcap and two.pcapng."""

import pytest

from captures import ETHERNET, RAW, pcap, pcapng, save, traffic


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in.pcap", pcap(traffic(3)))
    save("two.pcapng", pcapng((ETHERNET, traffic(3)), (RAW, [])))
