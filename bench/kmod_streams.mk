# SPDX-License-Identifier: MIT OR GPL-2.0-only
# Reassembly's part of `make bench-kmod`.

KMOD_BENCHES += $(BUILD)/bench/kmod_streams

$(BUILD)/bench/kmod_streams: $(BUILD)/obj/bench/kmod_streams.o $(BUILD)/tests/kernel/libguest.a \
		$(BUILD)/tests/libsupport.a $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(LINK) -lcmocka -lpcap
