# SPDX-License-Identifier: MIT OR GPL-2.0-only
# What reaches memory behind the model of an 82599.

.PHONY: bench-fdir

bench: bench-fdir

bench-fdir:
	@$(INSTALL_PACKAGES) build python
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/mktrace $(BUILD)/bench/fdir
	@$(BENCH_PYTHON) -B bench/fdir_shares.py --build $(BUILD) $(BENCH_ARGS)

$(BUILD)/bench/fdir: $(BENCH_OBJ)/fdir.o $(BENCH_OBJ)/campus.o \
		$(BUILD)/obj/tests/support/card.o $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(LINK) -lm
