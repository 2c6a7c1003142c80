# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The public names of npfilter, their signatures and words, and the columns of its tables."""

import ast
import builtins
import enum
import inspect
import typing
from collections import ChainMap, defaultdict
from pathlib import Path

import npfilter
import npfilter.dask

CAPTURE = Path(__file__).parent / "samples/traffic.pcap"
# The other classes come from calls.
CONSTRUCTED = {"Filter", "Packet", "Reader", "Tracker", "Writer"}
PROTOCOLS = {
    f"__{name}__"
    for name in ("enter", "exit", "iter", "next", "len", "contains", "getitem", "setitem")
}
# The extension's calls have their signatures here, and stubtest holds them to it.
STUBS = {
    (each.name, member.name): member
    for each in ast.parse((Path(npfilter.__file__).parent / "_native.pyi").read_text()).body
    if isinstance(each, ast.ClassDef)
    for member in each.body
    if isinstance(member, ast.FunctionDef)
}


def parse(signature):
    """A signature's text as an inspect.Signature, in which each default is its source text."""
    arguments = ast.parse(f"def f{signature}: pass").body[0].args
    for defaults in arguments.defaults, arguments.kw_defaults:
        defaults[:] = [each and ast.Constant(ast.unparse(each)) for each in defaults]
    return inspect.signature(eval(f"lambda {ast.unparse(arguments)}: None"))


def extends(was, now):
    """Whether both are signatures, and each call of the first means the same to the second."""
    if not (was.startswith("(") and now and now.startswith("(")):
        return False
    old, new = parse(was).parameters, parse(now).parameters
    places = {name: place for place, name in enumerate(new)}
    for place, (name, before) in enumerate(old.items()):
        after = new.get(name)
        if not after or before.default not in (before.empty, after.default):
            return False
        if after.kind not in (before.kind, after.POSITIONAL_OR_KEYWORD):
            return False
        if before.kind <= before.VAR_POSITIONAL and places[name] != place:
            return False
    return all(
        each.default is not each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        for name, each in new.items()
        if name not in old
    )


def stub_signature(stub):
    arguments = stub.args
    for each in ast.walk(arguments):
        if isinstance(each, ast.arg):
            each.annotation = None
    return f"({ast.unparse(arguments)})"


def resolved(hint, function):
    """A name that only type checkers know stands for `object`."""
    known = ChainMap(function.__globals__, vars(builtins), defaultdict(lambda: object))
    return eval(hint, {}, known) if isinstance(hint, str) else hint


def words(name, hint):
    """The strings that an annotation lists."""
    for part in typing.get_args(hint):
        if typing.get_origin(hint) is typing.Literal:
            yield f"{name} word {part}", "known"
        else:
            yield from words(name, part)


def signature(name, function):
    function = inspect.unwrap(function)
    parameters = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.VAR_KEYWORD:
            # It is `**options: Unpack[Options]`.
            (options,) = typing.get_args(resolved(each.annotation, function))
            for key in sorted(options.__annotations__):
                yield f"{name}({key}=)", "keyword"
        else:
            parameters.append(each.replace(annotation=each.empty))
            yield from words(f"{name}({each.name}=)", resolved(each.annotation, function))
    yield name, str(inspect.Signature(parameters))


def member(name, cls, key):
    owner = next(base for base in cls.__mro__ if key in vars(base))
    value = vars(owner)[key]
    if key in PROTOCOLS or owner.__module__ == "collections.abc":
        yield name, "method"
    elif inspect.isfunction(value):
        yield from signature(name, value)
    elif callable(value):
        yield name, stub_signature(STUBS[owner.__name__, key])
    else:
        yield name, "attribute"
        if isinstance(value, property):
            yield from words(name, resolved(value.fget.__annotations__["return"], value.fget))
        if getattr(value, "fset", None):
            yield f"{name} =", "assignable"


def contents(name, cls):
    if issubclass(cls, enum.Enum):
        yield from ((f"{name}.{key}", str(each.value)) for key, each in cls.__members__.items())
        return
    fields = [key for key in getattr(cls, "__annotations__", {}) if not key.startswith("_")]
    for key in fields:
        yield f"{name}.{key}", "attribute"
        yield from words(f"{name}.{key}", cls.__annotations__[key])
    if typing.is_typeddict(cls):
        return
    for base in cls.__mro__[1:]:
        if issubclass(base, Exception) or getattr(npfilter, base.__name__, None) is base:
            yield f"{name}({base.__name__})", "base"
    if cls.__name__ in CONSTRUCTED:
        yield from member(f"{name}()", cls, "__init__" if "__init__" in vars(cls) else "__new__")
    for key in sorted({*dir(cls)} - {*dir(Exception), *fields}):
        if key in PROTOCOLS or not key.startswith("_"):
            yield from member(f"{name}.{key}", cls, key)


def facts():
    for module in npfilter, npfilter.dask:
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            if inspect.isclass(value):
                yield name, "class"
                yield from contents(name, value)
            else:
                yield from signature(name, value)
    for table in npfilter.flows, npfilter.http, npfilter.dns, npfilter.packets:
        for place, column in enumerate(table(CAPTURE).schema, 1):
            yield f"{table.__name__} column {place}", f"{column.name} {column.type}"
