# SPDX-License-Identifier: MIT OR GPL-2.0-only
# npfc on veth pairs, in network namespaces. tests/python/test_live.py tests the package on them.

.PHONY: check-live

check: check-live
SANITIZED += check-live

# tests/cli has the code that builds packets and runs npfc.
check-live: $(BUILD)/npfc $(VENV)/.ready
	@NPFC=$(abspath $<) PYTHONPATH=$(CURDIR)/tests/cli $(SUITE) $(PYTEST) tests/live
