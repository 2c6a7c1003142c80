# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Packet filters with libpcap's language and verdicts, which can change while they run."""

from . import _errors, _native, _rules
from ._capture import Reader, Writer, open
from ._errors import (
    CaptureError,
    CaptureWarning,
    Error,
    FilterError,
    FilterWarning,
    SkipWarning,
    StaleRuleError,
)
from ._filter import Filter
from ._live import Device, Live, LiveStats, Queue, devices, live
from ._native import Chunk, Packet
from ._protocols import DnsMessage, DnsRecord, FtpEvent, HttpEvent, HttpMessage
from ._rules import Actions, Flag, Op, Pass, Rule
from ._sets import Set, Sets
from ._stream import Delivery, Settings, Stream
from ._tables import dns, flows, http, packets
from ._tracker import Module, Tracker, TrackerStats

__all__ = [
    "Actions",
    "CaptureError",
    "CaptureWarning",
    "Chunk",
    "Delivery",
    "Device",
    "DnsMessage",
    "DnsRecord",
    "Error",
    "Filter",
    "FilterError",
    "FilterWarning",
    "Flag",
    "FtpEvent",
    "HttpEvent",
    "HttpMessage",
    "Live",
    "LiveStats",
    "Module",
    "Op",
    "Packet",
    "Pass",
    "Queue",
    "Reader",
    "Rule",
    "Set",
    "Sets",
    "Settings",
    "SkipWarning",
    "StaleRuleError",
    "Stream",
    "Tracker",
    "TrackerStats",
    "Writer",
    "devices",
    "dns",
    "flows",
    "http",
    "live",
    "open",
    "packets",
]
__version__ = _native.version

_native.connect(_errors.make_error, _errors.issue_warning, _rules.find, Stream)

# So that tracebacks and pickles hold the public names.
for _name in __all__:
    if globals()[_name].__module__ != __name__:
        globals()[_name].__module__ = __name__
