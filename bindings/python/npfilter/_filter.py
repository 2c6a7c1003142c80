# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Filter, and matching packets in memory."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeAlias, Unpack

from . import _native
from ._errors import FilterError
from ._files import File, descriptor
from ._rules import Actions, Pass, Rule, find_all, pack_actions
from ._sets import Members, Sets

if TYPE_CHECKING:
    from ._native import _Data

    _Numbers: TypeAlias = _Data | Sequence[int]

ETHERNET = 1
# Files store 16 bits, and the next says that a header is big-endian.
_BIG_ENDIAN = 1 << 16
_HOST_ORDERED = (0, 109)  # NULL and ENC


def link_number(linktype: int | str) -> int:
    number = _native.link_by_name(linktype) if isinstance(linktype, str) else linktype
    if not 0 <= number < _BIG_ENDIAN and number - _BIG_ENDIAN not in _HOST_ORDERED:
        raise FilterError(f"unknown link type {linktype!r}")
    return number


def _column(numbers: _Numbers | None) -> object:
    return array("q", numbers) if isinstance(numbers, list | tuple | range) else numbers


class Filter:
    """Rules in order, and named sets.

    The first rule that a packet matches decides, and a packet that matches none is dropped. Any
    number of threads may match and edit at once.
    """

    __slots__ = ("__weakref__", "_handle", "_in_tunnels", "_sets")

    def __init__(
        self,
        expression: str | None = None,
        *,
        linktype: int | str = ETHERNET,
        sets: Mapping[str, Members] | None = None,
        deep: bool = False,
        tunnels: bool = True,
        counters: bool = False,
        engine: str = "auto",
    ) -> None:
        """Start with one rule, in the language of pcap-filter(7), or with none.

        Expressions must be valid for `linktype`, a LINKTYPE_ number or a name such as "RAW".
        `sets` gives each set's members, or the `pathlib.Path` of a list. With `deep`, expressions
        test the innermost headers, behind tags, IPv6 extensions and, unless `tunnels` is false,
        tunnels. With `counters`, rules count packets and bytes. `engine` is as for
        `npfc --engine`.
        """
        self._handle = _native.Handle(link_number(linktype), engine, counters, deep, tunnels)
        self._in_tunnels = deep and tunnels
        self._sets = Sets(self._handle)
        for name, members in (sets or {}).items():
            self._sets[name] = members
        if expression is not None:
            self.add(expression)

    @property
    def linktype(self) -> int:
        """The link type of packets that are not said to have another."""
        return self._handle.linktype

    @property
    def engine(self) -> str:
        """What runs batches: "jit", "scalar", "avx512", "avx2" or "portable"."""
        return self._handle.engine

    @property
    def sets(self) -> Sets:
        """The sets by name. Assign to a name to create one, before a rule names it."""
        return self._sets

    @property
    def rules(self) -> list[Rule]:
        """A list of the rules as they are now, in order."""
        return find_all(self._handle, _native.rule_list(self._handle))

    def add(
        self,
        expression: str,
        *,
        name: str | None = None,
        first: bool = False,
        **actions: Unpack[Actions],
    ) -> Rule:
        """Add a rule after the others, or `first`."""
        options = (name, first, pack_actions(actions))
        return Rule(self._handle, _native.rule_add(self._handle, expression, options))

    def add_pass(
        self,
        *,
        linktype: int | str | None = None,
        name: str | None = None,
        first: bool = False,
        **actions: Unpack[Actions],
    ) -> Pass:
        """Add a Pass. Until it has tests it matches all packets, so build it inside `edit()`."""
        options = (name, first, pack_actions(actions))
        return Pass(self._handle, _native.pass_new(self._handle, self._link(linktype), options))

    def load_rules(self, file: File) -> None:
        """Add the rules of a rule file after the others, all or none."""
        with descriptor(file) as fd:
            _native.rule_load(self._handle, fd)

    def edit(self) -> AbstractContextManager[None, None]:
        """Publish the edits of a `with` block as one, or none of them if it raises.

        Until then, matching sees none of them, and other threads that edit wait.
        """
        return self._handle

    def match(
        self, data: _Data, length: int | None = None, linktype: int | str | None = None
    ) -> bool:
        """Whether a packet is kept. `length` is its length on the wire, if `data` is cut short."""
        return self._handle.match(data, length, None if linktype is None else link_number(linktype))

    def match_all(
        self, data: _Data, length: int | None = None, linktype: int | str | None = None
    ) -> list[Rule]:
        """Every rule that a packet matches, in order, drop rules too. Each counts it."""
        return find_all(self._handle, self._handle.match_all(data, length, self._link(linktype)))

    def match_batch(
        self,
        data: _Data,
        offsets: _Numbers | None = None,
        lengths: _Numbers | None = None,
        *,
        wire_lengths: _Numbers | None = None,
        linktype: int | str | None = None,
    ) -> memoryview[bool]:
        """Whether each of many packets is kept. Other threads run meanwhile.

        `data` is one buffer, with `offsets` and `lengths` in bytes, or a 2-D array of bytes with a
        packet in each row, which `lengths` may shorten. `numpy.asarray` takes the result without
        a copy.
        """
        columns = _column(offsets), _column(lengths), _column(wire_lengths)
        verdicts = _native.match_batch(self._handle, self._link(linktype), data, *columns)
        return memoryview(verdicts).cast("?")

    def _repr_html_(self) -> str:
        """The Pass tree, for a notebook."""
        from ._notebook import draw

        return draw(self._handle.listing())

    def _link(self, linktype: int | str | None) -> int:
        return self._handle.linktype if linktype is None else link_number(linktype)


def check_filter(filter: object) -> None:
    if not isinstance(filter, Filter | str | None):
        raise TypeError(f"expected a Filter or an expression, not {type(filter).__name__}")
