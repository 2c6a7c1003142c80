# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The part of check-cli in which workers read files, once more under the thread sanitizer.

.PHONY: check-archives check-archives-threads

check: check-archives-threads

check-archives: $(BUILD)/npfc $(VENV)/.ready
	@NPFC=$(abspath $<) $(SUITE) $(PYTEST) tests/cli/test_archives.py

# After check-threads, whose build it shares.
check-archives-threads: check-threads $(VENV)/.ready
	@$(MAKE) $(call variant,tsan) SANITIZE=thread check-archives
