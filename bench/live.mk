# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Live capture beside libpcap, in a network namespace of its own. It needs root.

.PHONY: bench-live

BENCHMARKS += live

bench-live:
	@$(INSTALL_PACKAGES) build peers
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/mktrace $(BUILD)/bench/live
	@$(BENCH_PYTHON) -B bench/time_live.py --build $(BUILD) $(BENCH_ARGS)

$(BUILD)/bench/live: $(patsubst %,$(BENCH_OBJ)/live/%.o,main sender npf libpcap) \
		$(BENCH_OBJ)/trace.o $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(LINK) -lpcap
