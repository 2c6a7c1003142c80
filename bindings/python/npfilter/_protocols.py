# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The messages of the HTTP, DNS and FTP modules. Their bytes are as the packets had them."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from ._stream import names_of

# Each of these is in the order of its constants in <npf/protocols.h>.
HttpKind: TypeAlias = Literal["request", "request_body", "response", "response_body", "done"]
HttpFlag: TypeAlias = Literal[
    "incomplete", "gap", "malformed", "limit", "bad_coding", "encoded", "unsure"
]
DnsSection: TypeAlias = Literal["question", "answer", "authority", "additional"]
_Raw: TypeAlias = tuple[Any, ...]

_KINDS, _FLAGS, _SECTIONS = get_args(HttpKind), get_args(HttpFlag), get_args(DnsSection)


@dataclass(frozen=True, slots=True)
class HttpMessage:
    """The head of a request or response, and how its body has fared so far."""

    flags: frozenset[HttpFlag]
    number: int
    """Of the packet with which it began to be delivered."""
    time_ns: int
    method: bytes
    """With `uri`, empty in a response."""
    uri: bytes
    status: int
    """0 in a request."""
    version: tuple[int, int]
    fields: tuple[tuple[bytes, bytes], ...]
    body_bytes: int
    """As sent, with gaps and without the framing of chunks."""

    def get(self, name: str) -> bytes | None:
        """The value of the first field with this name, in any case."""
        wanted = name.encode().lower()
        return next((value for key, value in self.fields if key.lower() == wanted), None)


@dataclass(frozen=True, slots=True)
class HttpEvent:
    """A step of an exchange: a request and its response. "done" comes once for each, last."""

    kind: HttpKind
    exchange: int
    """From 1 in each flow."""
    request: HttpMessage | None
    response: HttpMessage | None
    body: bytes
    """The next piece, decoded."""


@dataclass(frozen=True, slots=True)
class DnsRecord:
    """A question or a resource record. Names are written as in a zone file."""

    section: DnsSection
    name: str
    type: int
    rclass: int
    ttl: int
    data: bytes
    text: str
    """The data of an A, AAAA, NS, CNAME, PTR, DNAME, MX or SRV record; or empty."""


@dataclass(frozen=True, slots=True)
class DnsMessage:
    """A query or a response."""

    records: tuple[DnsRecord, ...]
    data: bytes
    id: int
    flags: int
    """The header's second word."""
    response: bool
    opcode: int
    rcode: int
    malformed: bool
    """`records` ends at damage."""


@dataclass(frozen=True, slots=True)
class FtpEvent:
    """A command or a reply."""

    command: bytes
    """In capitals; empty for a reply."""
    code: int
    """0 for a command."""
    text: bytes
    endpoint: tuple[str, int] | None
    """The address and port to which it says that a data connection will go."""


def _http_message(raw: _Raw | None) -> HttpMessage | None:
    return None if raw is None else HttpMessage(names_of(raw[0], _FLAGS), *raw[1:])


def http_event(raw: _Raw) -> HttpEvent:
    kind, exchange, request, response, body = raw
    return HttpEvent(_KINDS[kind], exchange, _http_message(request), _http_message(response), body)


def dns_message(raw: _Raw) -> DnsMessage:
    return DnsMessage(tuple(DnsRecord(_SECTIONS[each[0]], *each[1:]) for each in raw[0]), *raw[1:])


def ftp_event(raw: _Raw) -> FtpEvent:
    return FtpEvent(*raw)
