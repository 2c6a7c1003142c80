# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Following and cutoffs on live traffic, in a network namespace of their own. They need root.

.PHONY: bench-ftp bench-cutoff

BENCHMARKS += ftp cutoff

bench-ftp bench-cutoff: bench-%:
	@$(INSTALL_PACKAGES) build peers
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/mktrace $(BUILD)/bench/dynamic
	@$(BENCH_PYTHON) -B bench/time_$*.py --build $(BUILD) $(BENCH_ARGS)

$(BUILD)/bench/dynamic: $(patsubst %,$(BENCH_OBJ)/dynamic/%.o,main ftp noise cutoff) \
		$(BENCH_OBJ)/live/sender.o $(BENCH_OBJ)/trace.o $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(LINK) -lpcap
