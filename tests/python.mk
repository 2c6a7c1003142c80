# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The tests of the Python package.

.PHONY: check-python check-python-stubs

check: check-python check-python-stubs
SANITIZED += check-python

# Python itself is not instrumented, and does not free everything at exit.
# At exit it also ends threads by pthread_exit(), which leaves their stacks poisoned, and ASan then
# reports its own call of sigaltstack() (google/sanitizers, issue 1399).
ifneq ($(findstring address,$(SANITIZE)),)
PYTHON_SANITIZER = LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so) \
	ASAN_OPTIONS=detect_leaks=0:use_sigaltstack=0 PYTHONMALLOC=malloc
endif

# tests/cli has the code that builds captures, and tests/live the code that replays them.
check-python: python $(BUILD)/npfc $(VENV)/.ready
	@$(SUITE) env PYTHONPATH=$(abspath $(BUILD)/python):$(CURDIR)/tests/cli:$(CURDIR)/tests/live \
		$(PYTHON_SANITIZER) NPFC=$(abspath $(BUILD))/npfc $(PYTEST) tests/python

# In the build folder, where it leaves its cache.
check-python-stubs: SUITE_FLAGS := --single
check-python-stubs: python $(VENV)/.ready
	@$(SUITE) env -C $(BUILD)/python $(abspath $(VENV))/bin/python -B -m mypy.stubtest npfilter \
		--mypy-config-file $(CURDIR)/mypy.ini --allowlist $(CURDIR)/tests/python/stubtest.txt
