# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The benchmarks of npf.ko, which share one emulated guest.

KMOD_BENCHES += $(BUILD)/bench/kmod

.PHONY: bench-kmod

bench: bench-kmod

bench-kmod:
	@$(INSTALL_PACKAGES) build peers guest
	@$(MAKE) $(PARALLEL) --silent guest-modules $(KMOD_BENCHES)
	@GUEST_DEBUG= $(GUEST) tests/kernel/run.sh $(KMOD_BENCHES)

$(BUILD)/bench/kmod: $(BUILD)/obj/bench/kmod.o $(BUILD)/obj/bench/trace.o \
		$(BUILD)/tests/kernel/libguest.a $(BUILD)/tests/libsupport.a $(BUILD)/libnpf.a \
		| $(BUILD)/bench/kmod.pcap $(BUILD)/bench/kmod.filters
	$(LINK) -lcmocka -lpcap

$(BUILD)/bench/kmod.pcap: $(BUILD)/mktrace
	@mkdir -p $(@D)
	$< --packets 2000 --snaplen 1514 >$@ 2>/dev/null

$(BUILD)/bench/kmod.filters: bench/workload.py
	@mkdir -p $(@D)
	PYTHONPATH=bench $(BENCH_PYTHON) -B -c \
		'from workload import FILTERS; [print(f, f.expression, sep="\t") for f in FILTERS]' >$@
