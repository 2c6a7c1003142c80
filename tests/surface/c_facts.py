# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What the headers declare, as Clang reads them, and what the shared library exports."""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ["NPF_BUILD"]) / "lib/libnpf.so"
# The library alone makes these, one at a time, so they can grow although they carry no size.
LENT = {"npf_device", "npf_event", "npf_hit"}
NO_CONSTANTS = re.compile(r"NPF_API|NPF_\w+_H|NPF_KMOD_OP_END")


def output(*words, text=None):
    done = subprocess.run(words, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def clang(root, source, *flags, language="c"):
    return output(
        "clang", f"-I{root}/include", f"-I{root}", *flags, f"-x{language}", "-", text=source
    )


def inside(node, kind):
    return [each for each in node.get("inner", []) if each["kind"] == kind]


def ours(tree, kind):
    return [node for node in inside(tree, kind) if node.get("name", "").startswith("npf_")]


def type_of(node):
    return node["type"]["qualType"]


def numbers(root, source, expressions):
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    program = f"{source}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        clang(root, program, "-o", f"{folder}/numbers")
        return output(f"{folder}/numbers").split()


def layouts(tree):
    """For each fact: its name, some words, and an expression for the number after them."""
    for struct in ours(tree, "RecordDecl"):
        name, fields = struct["name"], inside(struct, "FieldDecl")
        if not fields:
            continue
        sized = (fields[0]["name"], type_of(fields[0])) == ("size", "size_t")
        if not sized and name not in LENT:
            yield f"struct {name}", "size ", f"sizeof(struct {name})"
        for field in fields:
            if field["name"] != "reserved":
                offset = f"offsetof(struct {name}, {field['name']})"
                yield f"{name}.{field['name']}", f"{type_of(field)} at ", offset


def declarations(root, header):
    """Types and constants. Padding is an error: a field put there would not change the size."""
    source = f"#include <{header}>\n"
    tree = json.loads(clang(root, source, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
    macros = re.findall(r"^#define (NPF_\w+)(\(?)(.*)", clang(root, source, "-E", "-dM"), re.M)
    facts = {node["name"]: type_of(node) for node in ours(tree, "TypedefDecl")}
    facts |= {f"enum {node['name']}": "declared" for node in ours(tree, "EnumDecl")}
    facts |= {name: text.strip() for name, _, text in macros if '"' in text and name != "NPF_API"}
    constants = [
        *(each["name"] for enum in inside(tree, "EnumDecl") for each in enum["inner"]),
        *(name + "(1)" * bool(call) for name, call, _ in sorted(macros) if name not in facts),
    ]
    wanted = [*layouts(tree)] + [
        (name, "", name)
        for name in constants
        if name.startswith("NPF_") and not NO_CONSTANTS.fullmatch(name)
    ]
    # Clang looks for padding only in a struct that it must lay out.
    strict = '#pragma clang diagnostic error "-Wpadded"\n' + source
    sizes = [
        f"sizeof(struct {node['name']})" for node in ours(tree, "RecordDecl") if "inner" in node
    ]
    values = numbers(root, strict, [expression for _, _, expression in wanted] + sizes)
    facts |= {name: words + value for (name, words, _), value in zip(wanted, values, strict=False)}
    return facts, tree


def library(root=ROOT):
    facts, tree = declarations(root, "npf/npf.h")
    calls = {node["name"]: type_of(node) for node in ours(tree, "FunctionDecl")}
    yield "soname", re.search(r"soname: \[(.*)\]", output("readelf", "-d", LIBRARY))[1]
    exports = output("nm", "--dynamic", "--defined-only", LIBRARY)
    versioned = sorted(re.findall(r" (\w+)@+(\S+)", exports))
    # So that a later call cannot join a version that has been released.
    for version, count in Counter(version for _, version in versioned).items():
        yield f"version {version}", f"{count} calls"
    for name, version in versioned:
        yield f"{name}@{version}", calls.get(name, "undeclared")
    yield from facts.items()


def module(root=ROOT):
    return declarations(root, "kmod/stream/uapi.h")[0].items()


def members(scope, node):
    public = node.get("tagUsed") != "class"
    for each in node.get("inner", []):
        kind, name = each["kind"], each.get("name")
        if kind == "AccessSpecDecl":
            public = each["access"] == "public"
        elif (
            not public
            or each.get("isImplicit")
            or each.get("explicitlyDeleted")
            or name == "detail"
        ):
            continue
        elif kind in ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl"):
            parameters = inside(each, "ParmVarDecl")
            needed = sum("init" not in parameter for parameter in parameters)
            # A fact for each way to call it, so that a new default is an addition.
            for count in range(needed, len(parameters) + 1):
                given = ", ".join(map(type_of, parameters[:count]))
                yield f"{scope}::{name}({given})", type_of(each).partition("(")[0].strip()
        elif kind == "FunctionTemplateDecl":
            yield f"{scope}::{name}", "template"
        elif kind == "CXXRecordDecl":
            yield from members(f"{scope}::{name}", each)


def wrapper(root=ROOT):
    flags = "-std=c++17", "-fsyntax-only", "-Xclang", "-ast-dump=json"
    flags += "-Xclang", "-ast-dump-filter=npf"
    dump = clang(root, "#include <npf/npf.hpp>\n", *flags, language="c++")
    for text in re.findall(r"^\{$.*?^\}$", dump, re.MULTILINE | re.DOTALL):
        if (node := json.loads(text))["kind"] == "NamespaceDecl":
            yield from members("npf", node)
