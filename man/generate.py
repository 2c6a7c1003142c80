# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""Make the man pages from the public headers and docs/, by way of Markdown and lowdown.

Usage, from the root of the tree: generate.py VERSION FOLDER
"""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CALL = re.compile(r"^NPF_API [^(;]*?(\w+)\(", re.MULTILINE)
COMMENT = re.compile(r"/\*(.*?)\*/\n?", re.DOTALL)
TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
# Lines of a header that tell its user nothing.
SCAFFOLD = re.compile(
    r"^#ifdef __cplusplus\n(?s:.*?)#endif\n|^#(?:ifndef|endif|include|define \w+_H$).*\n",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Page:
    name: str
    section: int
    summary: str
    body: str  # Markdown
    calls: tuple[str, ...] = ()


def prose(comment: str) -> str:
    """A comment as Markdown, in which only its backticks are markup."""
    text = re.sub(r"^[ \t]*\*? ?", "", comment, flags=re.MULTILINE).strip()
    return re.sub(r"(`[^`]*`)|([\\*_<>\[\]#~^|-])", lambda found: found[1] or f"\\{found[2]}", text)


def header_page(path: Path) -> Page:
    """The second comment gives the summary. After it, a comment describes the lines below it."""
    source = path.read_text()
    opening = COMMENT.findall(source)[1]
    rest = COMMENT.sub("", source, count=2)
    summary, _, remarks = prose(re.sub(r" Include <.*?>\.", "", opening)).partition(".")
    body = [
        "# SYNOPSIS",
        "```\n#include <npf/npf.h>\n```",
        "Link with `pkg-config --libs libnpf`.",
        "# DESCRIPTION",
        remarks.strip(),
    ]
    parts = re.split(r"^/\*((?s:.*?))\*/\n|\n(?=\n\S)", SCAFFOLD.sub("", rest), flags=re.MULTILINE)
    for comment, code in zip([None, *parts[1::2]], parts[::2], strict=True):
        if code.strip():
            body += [f"## {prose(', '.join(names))}"] if (names := subjects(code)) else []
            body.append(f"```\n{listing(code)}\n```")
        body.append(prose(comment or ""))
    body += ["# SEE ALSO", "**libnpf**(3), **npfc**(1), **pcap-filter**(7)"]
    summary = re.sub(r"^[A-Z](?![A-Z])", lambda first: first[0].lower(), " ".join(summary.split()))
    return Page(f"npf_{path.stem}", 3, summary, "\n\n".join(body), tuple(CALL.findall(source)))


def subjects(code: str) -> list[str]:
    """What some lines declare: calls, or else types and constants."""
    types = re.findall(r"^((?:struct|enum) \w+)(?:;| \{)|^typedef .*?(\w+)[(;]", code, re.MULTILINE)
    constants = re.findall(r"^(?:#define |\t)(NPF_\w+)", code, re.MULTILINE)
    if len(constants) > 1:
        constants = ["_".join(constants[0].split("_")[:2]) + "_*"]
    return CALL.findall(code) or [first or second for first, second in types] or constants


def listing(code: str) -> str:
    """Without NPF_API, and with the lines that continue such a declaration moved to suit."""
    lines = code.strip("\n").expandtabs().splitlines()
    indent = " " * len("NPF_API ")
    in_call = False
    for i, line in enumerate(lines):
        if in_call or line.startswith("NPF_API "):
            lines[i] = line.removeprefix(indent if in_call else "NPF_API ")
            in_call = ";" not in line
    return "\n".join(lines)


def as_list(table: re.Match[str]) -> str:
    """A table as a list of terms, which fits a terminal of any width."""
    head, _rule, *rows = (
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in table[0].splitlines()
    )
    items = []
    for term, *cells in rows:
        if len(cells) > 1:
            cells = [f"*{title}:* {cell}" for title, cell in zip(head[1:], cells, strict=True)]
        items.append(f"{term}\n: " + "  \n    ".join(cells) + "\n")
    return "\n".join(items)


def document(path: str) -> str:
    """A page of docs/ as sections of a man page, the first of them without its heading."""

    def adapt(text: str) -> str:
        text = re.sub(r"^## (.*)", lambda found: f"# {found[1].upper()}", text, flags=re.MULTILINE)
        text = re.sub(r"^##(#+)", r"#\1", text, flags=re.MULTILINE)
        text = re.sub(r"\[([^]]+)\]\(#[^)]*\)", lambda found: found[1].upper(), text)
        text = re.sub(r"\[([^]]+)\]\(([\w/-]+\.md)[^)]*\)", r"\1 (`\2`)", text)
        return TABLE.sub(as_list, text)

    parts = Path(path).read_text().partition("\n")[2].split("```")
    return "```".join(part if i % 2 else adapt(part) for i, part in enumerate(parts))


def template(name: str, section: int, summary: str, **fields: str) -> Page:
    text = Path(f"man/{name}.{section}.md").read_text()
    return Page(name, section, summary, text.format(**fields))


def polish(roff: str) -> str:
    """Make lowdown's output quiet in groff and mandoc, and its names and flags fit to paste."""
    roff = re.sub(r"\\f(?:C|\(C\w|\[C\w*\])", r"\\fB", roff)
    roff = re.sub(r"^(\.S[HS])\n(.*\n)(?:\.[LP]P\n)?", r"\1 \2", roff, flags=re.MULTILINE)
    roff = re.sub(r"^(\.TH .*\n)", r"\1.nr HY 0\n.nh\n.ad l\n", roff, flags=re.MULTILINE)
    return "".join(
        line if line.startswith(".") else re.sub(r"(?<!\\)-", r"\\-", line).replace("'", r"\(aq")
        for line in roff.splitlines(keepends=True)
    )


def write(page: Page, version: str, folder: Path) -> None:
    when = int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))
    fields = {
        "title": page.name.upper(),
        "section": page.section,
        "date": time.strftime("%Y-%m-%d", time.gmtime(when)),
        "source": f"NPF {version}",
    }
    names = prose(", ".join(dict.fromkeys([page.name, *page.calls])))
    roff = subprocess.run(
        ["lowdown", "-s", "-Tman", "--out-no-smarty", "--parse-no-metadata", "--parse-no-super"]
        + [f"-M{key}={value}" for key, value in fields.items()],
        input=f"# NAME\n\n{names} - {page.summary}\n\n{page.body}\n",
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    section = folder / f"man{page.section}"
    section.mkdir(parents=True, exist_ok=True)
    for call in page.calls:
        (section / f"{call}.3").write_text(f".so man3/{page.name}.3\n")
    (section / f"{page.name}.{page.section}").write_text(polish(roff))


def main() -> None:
    version, folder = sys.argv[1:]
    headers = sorted(Path("include/npf").glob("*.h"))
    groups = [header_page(path) for path in headers if CALL.search(path.read_text())]
    index = "\n".join(f"**{prose(page.name)}**(3)\n: {page.summary}\n" for page in groups)
    for page in (
        *groups,
        template(
            "libnpf",
            3,
            "packet filters, captures and streams",
            guide=document("docs/library.md"),
            index=index,
        ),
        template(
            "npfc",
            1,
            "filter packets, and reassemble their streams",
            guide=document("docs/npfc.md"),
            archives=document("docs/archives.md").partition("In C, ")[0],
            flows=document("docs/flows.md"),
            protocols=document("docs/protocols.md").partition("# MODULES IN C")[0],
            report=document("docs/report.md"),
        ),
    ):
        write(page, version, Path(folder))


if __name__ == "__main__":
    main()
