# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What make would do with a build folder in a given state."""

import os
import subprocess
from pathlib import Path


def test_the_plugin_is_built_when_llvm_arrives_after_npfc(tmp_path):
    (tmp_path / "libnpf.a").touch()
    (tmp_path / "npfc").touch()
    plan = subprocess.check_output(
        ["make", "--dry-run", f"BUILD={tmp_path}", tmp_path / "npfc"],
        cwd=Path(__file__).parents[2],
        env={"PATH": os.environ["PATH"]},
        text=True,
    )
    assert f"-o {tmp_path}/lib/npf/jit-1.so" in plan
    assert f"-o {tmp_path}/npfc" not in plan
