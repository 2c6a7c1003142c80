# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Stream, and the settings that it shares with its tracker and subscriber."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack, final, get_args

from . import _native

# Each of these is in the order of its constants in <npf/stream.h>.
Mode: TypeAlias = Literal["strict", "fast"]
Policy: TypeAlias = Literal[
    "bsd", "first", "last", "linux", "old-linux", "windows", "vista", "macos", "solaris", "hpux11"
]
CloseReason: TypeAlias = Literal["fin", "reset", "idle", "reused", "evicted", "finished"]
StreamFlag: TypeAlias = Literal[
    "no_handshake",
    "gap",
    "conflict",
    "bad_sequence",
    "overloaded",
    "cut_off",
    "estimated",
    "late_start",
]

_CLOSE_REASONS: tuple[CloseReason | None, ...] = (None, *get_args(CloseReason))
_FLAGS: tuple[StreamFlag, ...] = get_args(StreamFlag)
_CHOICES = {"mode": get_args(Mode), "policy": get_args(Policy)}
_UNLIMITED, _NO_QUEUE = 2**64 - 1, 2**32 - 1
_Name = TypeVar("_Name", bound=str)


class Delivery(TypedDict, total=False):
    """The settings that each subscriber has for itself."""

    cutoff: int | None
    """Deliver at most this many bytes of a stream."""
    chunk_size: int
    """0 delivers data as it comes."""
    overlap: int
    """This many bytes of a chunk start the next one too."""
    flush_timeout_ns: int | None
    """How long data waits for its chunk to fill."""


class Settings(Delivery, total=False):
    """How streams are tracked and delivered: the keywords of `Tracker` and `Stream.set`."""

    priority: int
    """Under overload, lower ones are dropped first."""
    idle_timeout_ns: int | None
    established_timeout_ns: int | None
    """The same for established TCP."""
    mode: Mode
    """Whether data after a hole waits for it to be filled."""
    policy: Policy
    """Which copy of overlapping data the receiver keeps."""


# In the order of enum npf_setting.
SETTINGS, DELIVERY = tuple(Settings.__annotations__), tuple(Delivery.__annotations__)


def choice(what: str, value: object, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ValueError(f"the {what} {value!r} is none of {', '.join(choices)}")
    return choices.index(value)


def pack_bits(*flags: bool) -> int:
    return sum(1 << bit for bit, flag in enumerate(flags) if flag)


def names_of(bits: int, names: Sequence[_Name]) -> frozenset[_Name]:
    return frozenset(name for bit, name in enumerate(names) if bits >> bit & 1)


def setting_value(name: str, value: Any) -> int:
    if name in _CHOICES:
        return choice(name, value, _CHOICES[name])
    if value is None and (name == "cutoff" or name.endswith("_ns")):
        return _UNLIMITED
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not 0 <= number <= _UNLIMITED:
        raise ValueError(f"{name} cannot be {number}")
    return number


def pack_settings(settings: Mapping[str, object], known: Sequence[str]) -> list[tuple[int, int]]:
    if unknown := settings.keys() - known:
        raise TypeError(f"{min(unknown)!r} is none of {', '.join(known)}")
    values = {name: setting_value(name, value) for name, value in settings.items()}
    steps = list(values.items())
    if values.keys() >= {"chunk_size", "overlap"}:
        if 0 < values["chunk_size"] <= values["overlap"]:
            raise ValueError("the overlap must be less than the chunk size")
        # libnpf checks each step, and the new value of one may not suit the old of the other.
        steps = [("overlap", 0), ("chunk_size", values["chunk_size"]), *steps]
    return [(SETTINGS.index(name), value) for name, value in steps]


@final
class Stream(_native.Stream):
    """One direction of a flow, as one subscriber sees it.

    It is the same object in each callback. Outside one it keeps its last values, and a change
    raises RuntimeError.
    """

    __slots__ = ()

    @property
    def vlans(self) -> tuple[int, ...]:
        """Up to two VLAN ids, the outermost first."""
        return tuple(filter(None, (self._outer_vlan, self._inner_vlan)))

    @property
    def flags(self) -> frozenset[StreamFlag]:
        """What has gone wrong, or is missing."""
        return names_of(self._flags, _FLAGS)

    @property
    def close_reason(self) -> CloseReason | None:
        """None while the flow is open."""
        return _CLOSE_REASONS[self._closed]

    @property
    def cutoff(self) -> int | None:
        """The most bytes that this subscriber gets."""
        return None if self._cutoff == _UNLIMITED else self._cutoff

    @property
    def queue(self) -> int | None:
        """The queue that its rule names."""
        return None if self._queue == _NO_QUEUE else self._queue

    def set(self, **settings: Unpack[Settings]) -> None:
        """Override settings for this stream."""
        for setting, value in pack_settings(settings, SETTINGS):
            if not self._set(setting, value):
                raise ValueError(f"{SETTINGS[setting]} cannot be {value}")

    def __repr__(self) -> str:
        ends = f"{self.src} port {self.sport} to {self.dst} port {self.dport}"
        return f"<npfilter.Stream {self.flow}: {ends}>"
