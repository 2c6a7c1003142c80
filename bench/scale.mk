# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Growth with the input's size, and with time. The soak needs root, and is too long for `make bench`.

.PHONY: bench-scale bench-soak

BENCHMARKS += scale

# tests/cli has the code that builds captures.
bench-scale bench-soak: bench-%:
	@$(INSTALL_PACKAGES) build python peers bench
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/mktrace $(BUILD)/npfc python $(VENV)/.ready
	@PYTHONPATH=$(abspath $(BUILD))/python:tests/cli $(VENV)/bin/python -B bench/$*.py \
		--build $(BUILD) $(BENCH_ARGS)
