# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What a page gives to run. All that would go untested is a ValueError.

A `console` block has commands after `$ `, each with all that it prints. Any other block is a file,
whose name ends the paragraph before it, and which a later command of its section uses. A row of a
table may hold two commands that do the same.
"""

import re
from dataclasses import dataclass, field

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
COMMAND = r"`((?:[^`\n]*\| )?(?:npfc|tcpdump|cc|python3) [^`\n]+)`"
PAIR = re.compile(rf"^\| {COMMAND} \| {COMMAND} \|\n", re.MULTILINE)


@dataclass(frozen=True)
class File:
    name: str
    text: str


@dataclass(frozen=True)
class Command:
    line: str
    output: str


@dataclass
class Section:
    title: str
    steps: list[File | Command] = field(default_factory=list)
    pairs: list[tuple[str, ...]] = field(default_factory=list)


def commands(block: str) -> list[Command]:
    before, *parts = re.split(r"^\$ (.*)\n", block, flags=re.MULTILINE)
    if before or not parts:
        raise ValueError(f"a console block starts with no command: {before}")
    return [Command(*each) for each in zip(parts[::2], parts[1::2], strict=True)]


def read_prose(sections: list[Section], prose: str) -> None:
    for line in prose.splitlines(keepends=True):
        if line.startswith("## "):
            sections.append(Section(line[3:].strip()))
        elif pair := PAIR.match(line):
            sections[-1].pairs.append(tuple(cell.replace("\\|", "|") for cell in pair.groups()))
        elif re.search(rf"```|~~~|<pre|^(    |\t)|{COMMAND}", line):
            raise ValueError(f"this would not be run: {line}")


def check_files_are_used(section: Section) -> None:
    for at, step in enumerate(section.steps):
        later = [each.line.split() for each in section.steps[at:] if isinstance(each, Command)]
        if isinstance(step, File) and not any(step.name in words for words in later):
            raise ValueError(f"no command uses {step.name}")


def parse(page: str) -> list[Section]:
    sections, (prose, *parts) = [Section("")], BLOCK.split(page)
    read_prose(sections, prose)
    for language, block, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if language == "console":
            sections[-1].steps += commands(block)
        elif name := re.search(r"`([\w.]+)`:\n\n\Z", prose):
            sections[-1].steps.append(File(name[1], block))
        else:
            raise ValueError(f"this block is neither commands nor a named file: {block}")
        prose = after
        read_prose(sections, prose)
    for section in sections:
        check_files_are_used(section)
    return [section for section in sections if section.steps or section.pairs]
