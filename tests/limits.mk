# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Input past the stated limits, under caps on memory and time. The sanitizers need more address
# space than any such cap, so this is not among their suites.

.PHONY: check-limits

check: check-limits

# tests/cli has the code that builds captures and runs npfc.
check-limits: $(BUILD)/npfc $(VENV)/.ready
	@NPFC=$(abspath $<) PYTHONPATH=$(CURDIR)/tests/cli $(SUITE) $(PYTEST) tests/limits
