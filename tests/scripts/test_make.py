# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""What make would do with a build folder in a given state."""

import os
import re
import subprocess
from pathlib import Path


def make(build, *words):
    return subprocess.check_output(
        ["make", *words, f"BUILD={build}", build / "npfc"],
        cwd=Path(__file__).parents[2],
        env={"PATH": os.environ["PATH"]},
        text=True,
    )


def test_only_the_plugin_is_built_when_llvm_arrives_after_npfc(tmp_path):
    for folder in re.findall(r"^mkdir -p (.*)", make(tmp_path, "--dry-run"), re.MULTILINE):
        Path(folder).mkdir(parents=True, exist_ok=True)
    make(tmp_path, "--touch", "LLVM_CONFIG=")
    outputs = re.findall(r" -o (\S+)", make(tmp_path, "--dry-run"))
    assert [Path(output).name for output in outputs] == ["orc.o", "jit-1.so"]
