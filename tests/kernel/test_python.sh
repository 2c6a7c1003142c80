#!/bin/sh
# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The Python package on npf.ko. pytest would take the guest too long to start.
set -eu
ip link add name va up type veth peer name vb
ip link set vb up
PYTHONPATH=$BUILD/python exec python3 -B -S "${0%/*}/python_capture.py"
