# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The public surface against its record, in tests/surface/record.

.PHONY: check-surface record-surface

SURFACE_PARTS := $(BUILD)/npfc $(BUILD)/lib/$(SHARED) python $(VENV)/.ready
# tests/cli has the code that runs npfc.
SURFACE = env PYTHONPATH=$(abspath $(BUILD)/python):$(CURDIR)/tests/cli \
	NPFC=$(abspath $(BUILD))/npfc NPF_BUILD=$(abspath $(BUILD))

check: check-surface
check-surface: $(SURFACE_PARTS)
	@$(SUITE) $(SURFACE) $(PYTEST) tests/surface

record-surface: $(SURFACE_PARTS)
	@$(SURFACE) $(VENV)/bin/python -B tests/surface/records.py
