# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Exceptions and warnings, and how libnpf's errors become them."""

import errno
import os
import sys
import warnings


def printable(text: str) -> str:
    """So that a file's name cannot act on a terminal, or fail to be encoded."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class Error(Exception):
    """The base of this package's exceptions. A part of the place that does not apply is None."""

    message: str
    """The cause, without the line, column and file."""
    filename: str | None = None
    line: int | None = None
    """From 1."""
    column: int | None = None
    """From 1, in bytes."""
    offset: int | None = None
    """In bytes from the start of the text or capture."""
    _errno = 0

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message

    def __str__(self) -> str:
        numbers = {"line": self.line, "column": self.column}
        place = ", ".join(f"{name} {number}" for name, number in numbers.items() if number)
        parts = printable(self.filename or ""), place, self.message
        return ": ".join(part for part in parts if part)


class FilterError(Error, ValueError):
    """An expression, member, list, rule file or edit is wrong. The filter is as it was."""


class StaleRuleError(Error, LookupError):
    """The rule has been removed, or the edit that added it was undone."""


class CaptureError(Error):
    """A capture is damaged or past a limit, or its format cannot hold a packet."""


class FilterWarning(UserWarning):
    """Something is no error, but likely a mistake."""


class CaptureWarning(UserWarning):
    """A table lacks something: a capture was damaged or unreadable, or memory ran short."""


class SkipWarning(UserWarning):
    """Captures were passed over, since samples of them lie outside the time window."""


# Any other errno comes from the system.
_ABOUT_CONTENT = {
    errno.E2BIG,
    errno.EBADMSG,
    errno.ECANCELED,
    errno.EILSEQ,
    errno.EINVAL,
    errno.EMSGSIZE,
    errno.ENOENT,
    errno.ENOTSUP,
    errno.EPROTONOSUPPORT,
    errno.EPROTOTYPE,
    errno.ERANGE,
}


def _decode(message: bytes) -> str:
    return message.decode(errors="backslashreplace")


def make_error(
    code: int, text: bytes, line: int, column: int, offset: int, capture: str | None
) -> Exception:
    """The exception for an errno and its diagnostic. `capture` names the file, if it is one's."""
    message = _decode(text) or os.strerror(code)
    if code == errno.ENOMEM:
        return MemoryError(message)
    if capture is None and code == errno.ESTALE:
        return StaleRuleError("the rule has been removed")
    if code == errno.ECANCELED:
        message = "the edit is undone, since an edit inside it ended with an exception"
    # For a filter, it is an instruction that has no space.
    if code not in _ABOUT_CONTENT and (capture is not None or code != errno.ENOSPC):
        return OSError(code, message) if capture is None else OSError(code, message, capture)

    error = FilterError(message) if capture is None else CaptureError(message)
    error._errno, error.filename = code, capture
    error.line, error.column = line or None, column or None
    if line or capture is not None:
        error.offset = offset
    return error


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the nearest line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def issue_warning(text: bytes) -> None:
    warn(_decode(text), FilterWarning)
