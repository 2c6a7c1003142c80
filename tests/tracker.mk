# SPDX-License-Identifier: MIT OR GPL-2.0-only
# What the tracker's unit tests need beyond the others.

check-unit-stream_threads: | $(BUILD)/mktrace

# These call the test at each basic block, and are linked before the library, in place of its own.
COUNTED := $(patsubst %.c,$(BUILD)/obj/counted/%.o, \
	$(filter-out stream/proto/%,$(filter stream/% libnpf/stream/%,$(LIB_SOURCES))))

$(BUILD)/obj/counted/%.o: ISA_FLAGS := -fsanitize-coverage=trace-pc
$(BUILD)/obj/counted/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/tests/test_stream_floods: $(BUILD)/obj/tests/unit/test_stream_floods.o $(COUNTED) \
		$(BUILD)/tests/libsupport.a $(BUILD)/libnpf.a
	$(LINK) -lcmocka $(WRAP_HEAP) -Wl,--wrap=memcpy,--wrap=memmove
