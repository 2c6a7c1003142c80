# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The commands and programs of docs/cookbook.md, docs/migrating.md and npfc --help, as written.

.PHONY: check-cookbook

check: check-cookbook
check-cookbook: all man python $(VENV)/.ready
	@NPF_BUILD=$(BUILD) CC='$(CC)' \
		PYTHONPATH=$(abspath $(BUILD)/python):tests/cli:tests/live:tests/install \
		$(SUITE) $(PYTEST) tests/cookbook
