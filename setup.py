# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The extension and npfc are built by make, which knows libnpf's sources, flags and version."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError


def missing_packages() -> str:
    report = ["scripts/packages.sh", "report", "build"]
    return subprocess.run(report, capture_output=True, text=True, check=False).stderr.strip()


class BuildWithMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        headers = sysconfig.get_path("include")
        if not Path(headers, "Python.h").exists():
            raise CompileError(f"Python.h is not in {headers}. On Debian, install python3-dev.")
        build = os.environ.get("NPF_BUILD", self.build_temp)
        extension = Path(self.get_ext_fullpath(ext.name))
        products = {
            f"{build}/python/npfilter/_native.abi3.so": extension,
            f"{build}/npfc": extension.parent / "bin/npfc",
        }
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        settings = [f"BUILD={build}", f"PYTHON={sys.executable}", "LLVM_CONFIG="]
        try:
            subprocess.run(["make", "--silent", jobs, *settings, *products], check=True)
        except FileNotFoundError:
            raise CompileError(f"make is not installed. {missing_packages()}") from None
        except subprocess.CalledProcessError:
            raise CompileError(f"make failed. {missing_packages()}") from None
        for built, target in products.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            self.copy_file(built, str(target))


setup(
    version=re.findall(r"^VERSION := (.+)$", Path("Makefile").read_text(), re.MULTILINE)[0],
    ext_modules=[Extension("npfilter._native", sources=[], py_limited_api=True)],
    scripts=["packaging/npfc"],
    cmdclass={"build_ext": BuildWithMake},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
