# SPDX-License-Identifier: MIT OR GPL-2.0-only
"""The Debian packages, unpacked into a folder."""

import os
import re

import pytest

from captures import pcap, save, traffic
from installed import COMPILERS, ROOT, output
from programs import tcpdump

CONTENTS = {
    "npfc": ["bin/npfc", "man1/npfc.1.gz", "completions/npfc", "vendor-completions/_npfc"],
    "libnpf0": ["libnpf.so.0", "libnpf-pcap.so"],
    "libnpf-dev": ["include/npf/npf.h", "libnpf.a", "pkgconfig/libnpf.pc", "npf_compile.3.gz"],
    "npf-jit": ["lib/npf/jit-1.so"],
    "npf-dkms": ["dkms.conf", "vm/scalar.c"],
}


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    version = re.search(r"^VERSION := (.+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    quick = {"DEB_BUILD_OPTIONS": "nostrip", "DPKG_DEB_COMPRESSOR_TYPE": "none"}
    output("packaging/deb.sh", version, folder, cwd=ROOT, env=quick)
    return {path.name.partition("_")[0]: path for path in folder.glob("*.deb")}


@pytest.mark.parametrize("name", CONTENTS)
def test_contents(packages, name):
    listing = output("dpkg-deb", "--contents", packages[name])
    assert [each for each in CONTENTS[name] if f"/{each}" not in listing] == []
    needs = output("dpkg-deb", "--field", packages[name], "Depends")
    assert ("libllvm" in needs, "dkms" in needs) == (name == "npf-jit", name == "npf-dkms")


def test_the_manual_is_under_the_names_that_it_links_to(packages):
    listing = output("dpkg-deb", "--contents", packages["npfc"])
    assert set(re.findall(r"/doc/npfc/(\S+\.md)$", listing, re.MULTILINE)) == {
        path.name for path in ROOT.glob("docs/*.md")
    }


def test_they_do_the_main_job(packages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for package in packages.values():
        output("dpkg-deb", "--extract", package, ".")
    content = save("in.pcap", pcap(traffic(200))).read_bytes()
    expected = tcpdump("-r", "in.pcap", "--count", "udp")
    assert output("usr/bin/npfc", "--engine=jit", "-r", "in.pcap", "--count", "udp") == expected

    (libdir,) = (path.parent for path in tmp_path.glob("usr/lib/*/pkgconfig"))
    found = {"PKG_CONFIG_SYSROOT_DIR": str(tmp_path), "PKG_CONFIG_PATH": f"{libdir}/pkgconfig"}
    flags = output("pkg-config", "--cflags", "--libs", "libnpf", env=found).split()
    output(*COMPILERS[".c"], "-o", "count", ROOT / "examples/count.c", *flags)
    counted = output("./count", "udp", input=content, env={"LD_LIBRARY_PATH": os.fspath(libdir)})
    assert counted.split()[0] == expected.split()[0]
