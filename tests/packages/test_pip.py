# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""pip, from a wheel, an sdist and a git URL, into clean environments outside the checkout."""

import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from captures import pcap, save, traffic
from installed import ROOT, output, run
from programs import tcpdump
from talk import Talk, capture

# A build from source takes a fraction of the time without the optimiser.
CLEAN = {"NPF_BUILD": None, "PYTHONPATH": None, "CFLAGS": "-O0"}
BUILD = Path(os.environ["NPF_BUILD"])
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
MAIN_JOB = """
from importlib.metadata import version
from importlib.resources import files
import npfilter
assert npfilter.__version__ == version("npfilter")
assert (files("npfilter") / "py.typed").is_file()
print(sum(1 for packet in npfilter.open("in.pcap", "udp")), "packets")
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    places = BUILD, os.environ["NPF_VENV"], folder
    output("packaging/wheel.sh", *places, cwd=ROOT)
    return folder


@pytest.fixture(autouse=True)
def elsewhere(dist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in CLEAN.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name, raising=False)


def install(requirement):
    output(sys.executable, "-m", "venv", "--without-pip", "env")
    output(*PIP, "--python", "env/bin/python", "install", "--no-cache-dir", requirement)
    save("in.pcap", pcap(traffic(3000)))
    expected = tcpdump("-r", "in.pcap", "--count", "udp")
    assert output("env/bin/npfc", "-r", "in.pcap", "--count", "udp") == expected
    assert output("env/bin/python", "-c", MAIN_JOB) == expected


def test_the_wheel_carries_its_libraries(dist):
    (wheel,) = dist.glob("npfilter-*-cp311-abi3-manylinux*.whl")
    install(wheel)
    save("web.pcap", capture([Talk().ask(b"a needle").close()]))
    save("patterns", b"needle\n")
    loaded = set()
    for command in (
        ["env/bin/npfc", "grep", "-r", "web.pcap", "-f", "patterns"],
        ["env/bin/npfc", "compile", "--emit=ebpf", "-o", "filter.o", "udp"],
    ):
        done = run(*command, env={"LD_DEBUG": "libs"})
        assert done.returncode == 0
        after_python = done.stderr.decode().rpartition("find library=liblz4")[2]
        loaded |= {Path(path) for path in re.findall(r"calling init: (\S+)", after_python)}
    ours = {path.name for path in loaded if Path.cwd() in path.resolve().parents}
    system = {path.name.partition(".")[0] for path in loaded if path.name not in ours}
    assert {"libhs.so.5", "libbpf.so.1"} <= ours
    assert {name for name in system if not name.startswith("ld-")} <= {
        *("libc", "libm", "libz", "libgcc_s", "libstdc++")
    }
    licences = [name for name in zipfile.ZipFile(wheel).namelist() if "/licenses/lib" in name]
    assert len(licences) == len({re.match(r"[a-z]+", name)[0] for name in ours})

    with subprocess.Popen(["env/bin/npfc", "-r", "in.pcap"], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == -signal.SIGPIPE


def test_the_sdist(dist, monkeypatch):
    """It gets this build's objects. A file that it lacks still fails: make then compiles again what
    has included it, the link misses it, or there is no grammar."""
    shutil.copytree(BUILD / "obj", "reused/obj")
    shutil.copytree(BUILD / "llhttp", "reused/llhttp")
    reused = Path("reused").resolve()
    for path in reused.rglob("*.d"):
        folder = re.match(r"(.*?)/(?:obj|llhttp)/", text := path.read_text())[1]
        path.write_text(re.sub(rf"(?<!\S){re.escape(folder)}/", f"{reused}/", text))
    monkeypatch.setenv("NPF_BUILD", str(reused))
    install(*dist.glob("npfilter-*.tar.gz"))


def test_a_git_url():
    """Of the files as they are now, committed or not."""
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "build", "tests", "bench"))
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "--message=All"]):
        output(*git, *words)
    install(f"git+{Path('source').resolve().as_uri()}")


def test_a_missing_build_dependency_is_named(dist):
    Path("bin").mkdir()
    query = f'case "$*" in *bison) exit 1;; esac; exec {shutil.which("dpkg-query")} "$@"'
    for name, script in {"dpkg-query": query, "bison": "exit 127"}.items():
        save(f"bin/{name}", f"#!/bin/sh\n{script}\n".encode()).chmod(0o755)
    path = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}", "CC": "true"}
    done = run(*PIP, "wheel", "--no-build-isolation", *dist.glob("*.tar.gz"), env=path)
    assert done.returncode and b"make failed. Not installed: bison." in done.stderr


def test_missing_python_headers_are_named():
    script = "import runpy, sysconfig; sysconfig._INSTALL_SCHEMES[sysconfig.get_default_scheme()]"
    script += "['include'] = '/absent'; runpy.run_path('setup.py')"
    done = run(sys.executable, "-c", script, "build_ext", f"--build-temp={Path.cwd()}", cwd=ROOT)
    assert done.returncode and b"install python3-dev" in done.stderr
