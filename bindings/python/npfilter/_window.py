# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The span of time that `since` and `until` give."""

import operator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeAlias

from ._errors import SkipWarning, warn

Time: TypeAlias = datetime | int | None

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Window(NamedTuple):
    since_ns: int | None = None
    until_ns: int | None = None
    skips: bool = False
    """Whether a capture may be passed over for what samples of it show."""

    def is_set(self) -> bool:
        return self.since_ns is not None or self.until_ns is not None

    def among(self, captures: int) -> "Window":
        return self._replace(skips=self.skips and captures > 1)


ALWAYS = Window()


def _nanoseconds(name: str, time: Time) -> int | None:
    if time is None:
        return None
    if isinstance(time, datetime):
        # pandas's kind has more digits, and would refuse to be taken for local time.
        plain = datetime.combine(time.date(), time.timetz())
        since_epoch = (plain if plain.tzinfo else plain.astimezone()) - _EPOCH
        number = since_epoch // timedelta(microseconds=1) * 1000 + getattr(time, "nanosecond", 0)
    elif hasattr(time, "__index__"):
        number = operator.index(time)
    else:
        raise TypeError(f"{name} is a datetime or whole nanoseconds, not a {type(time).__name__}")
    return min(max(number, -(2**63)), 2**63 - 1)


def window_of(since: Time, until: Time, skip: bool = False) -> Window:
    first, end = _nanoseconds("since", since), _nanoseconds("until", until)
    if first is not None and end is not None and first > end:
        raise ValueError("since is later than until")
    return Window(first, end, skip)


def warn_of_skips(skipped: int, captures: int) -> None:
    if skipped:
        warn(
            f"skipped {skipped} of {captures} files that seem to be outside the time window; "
            "skip=False searches all",
            SkipWarning,
        )
