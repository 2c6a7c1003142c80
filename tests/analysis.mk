# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The Python package together with data frames and Dask, which are too slow to run under sanitizers.

.PHONY: check-analysis

check: check-analysis

check-analysis: python $(BUILD)/npfc $(VENV)/.ready
	@$(SUITE) env PYTHONPATH=$(abspath $(BUILD)/python):$(CURDIR)/tests/cli \
		NPFC=$(abspath $(BUILD))/npfc $(PYTEST) tests/analysis
