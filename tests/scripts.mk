# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The tests of the project's own scripts.

.PHONY: check-scripts

check: check-scripts
check-scripts: $(VENV)/.ready
	@$(SUITE) $(PYTEST) tests/scripts
