# SPDX-License-Identifier: MIT OR GPL-2.0-only
# What `make install` and the packages leave, as a program outside the tree finds it.

.PHONY: check-install check-packages

check: check-install
check-install: all man $(VENV)/.ready
	@NPF_BUILD=$(BUILD) CC='$(CC)' CXX='$(CXX)' PYTHONPATH=tests/cli \
		$(SUITE) $(PYTEST) tests/install

# All but the git URL reuse this build's objects.
check: check-packages
check-packages: all man python $(VENV)/.ready
	@NPF_BUILD=$(abspath $(BUILD)) NPF_VENV=$(abspath $(VENV)) CC='$(CC)' \
		PYTHONPATH=tests/cli:tests/install $(SUITE) $(PYTEST) tests/packages
