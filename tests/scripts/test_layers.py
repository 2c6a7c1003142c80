# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""scripts/layers.py, with the real table of layers and a tree of one file."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("path", "header", "fault"),
    [
        ("vm/a.c", '"vm/store/table.h"', None),
        ("vm/a.c", '"compiler/cond.h"', "vm/ may not include compiler/cond.h"),
        ("vm/a.c", "<compiler/cond.h>", "vm/ may not include compiler/cond.h"),
        ("vm/a.c", '"vm/../compiler/cond.h"', "may not include"),
        ("vm/a.c", '"insn.h"', "may not include"),
        ("vm/a.c", "<stdio.h>", "vm/ is freestanding"),
        ("vm/port/a.c", "<stdio.h>", None),
        ("stream/flow/a.c", '"stream/proto/common.h"', "stream/ may not include"),
        ("stream/proto/a.c", "<stdio.h>", None),
        ("stream/proto/a.c", '"stream/flow/flow.h"', "stream/proto/ may not include"),
        ("libnpf/a.c", '"kmod/uapi.h"', None),
        ("libnpf/a.c", '"kmod/pool.h"', "may not include"),
        ("npfc/a.c", "<npf/private/parcel.h>", None),
        ("examples/a.c", "<npf/npf.h>", None),
        ("examples/a.c", "<npf/private/parcel.h>", "examples/ may not include"),
        ("elsewhere/a.c", "<stdio.h>", "in no layer"),
    ],
)
def test_an_include(tmp_path, path, header, fault):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"/* A file. */\n# include {header}\n")
    command = sys.executable, ROOT / "scripts/layers.py", ROOT / "docs/architecture.md", path
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    if fault:
        assert done.returncode == 1
        assert done.stderr.startswith(f"{path}:") and fault in done.stderr
    else:
        assert (done.returncode, done.stderr) == (0, "")
