# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""A filter's listing as a tree that a notebook shows."""

from html import escape
from itertools import pairwise

_MOST_LINES = 500
_MEANINGS = {"pass": "all of", "any": "one of", "not pass": "not all of", "not any": "none of"}
# Inline, since notebooks drop style sheets. The greys suit light and dark themes.
_BRANCH = "<div style='margin-left:.3em;padding-left:1.2em;border-left:1px solid #8888'>"


def _depth(line: str) -> int:
    return (len(line) - len(line.lstrip(" "))) // 2


def draw(listing: str) -> str:
    """Each rule and group can be folded."""
    lines = listing.splitlines() or ["no rules"]
    parts = ["<div style='font-family:monospace;line-height:1.5;text-align:left'>"]
    for line, following in pairwise([*lines[:_MOST_LINES], ""]):
        text, deeper = line.strip(), _depth(following) - _depth(line)
        if deeper > 0:
            meaning = f" <span style='color:#888'>{_MEANINGS.get(text, '')}</span>"
            parts.append(
                f"<details open><summary><b>{escape(text)}</b>{meaning}</summary>{_BRANCH}"
            )
        else:
            parts.append(f"<div>{escape(text)}</div>" + "</div></details>" * -deeper)
    if len(lines) > _MOST_LINES:
        parts.append(f"<i>and {len(lines) - _MOST_LINES:,} more lines</i>")
    return "".join(parts) + "</div>"
