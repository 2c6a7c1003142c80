# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The snippets of docs/tables.md, which hand tables to pandas, Polars, DuckDB and Parquet."""

import doctest
from pathlib import Path

import pyarrow.parquet

import npfilter
from captures import save
from talk import Talk, capture

ROOT = Path(__file__).parents[2]


def test_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    talk = Talk().ask(b"GET /a HTTP/1.1\r\nHost: example.org\r\n\r\n")
    save("web.pcap", capture([talk.answer(b"HTTP/1.1 200 OK\r\n\r\nhello").close()]))
    failed, attempted = doctest.testfile(str(ROOT / "docs/tables.md"), module_relative=False)
    assert attempted and not failed
    assert pyarrow.parquet.read_table("flows.parquet") == npfilter.flows("web.pcap")
