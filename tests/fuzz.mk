# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The targets in tests/fuzz: under libFuzzer, and on their seeds and findings alone.

FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang-14
FUZZ_ARGS ?=

FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o, \
	$(filter-out tests/fuzz/fuzz_% tests/fuzz/replay.c,$(wildcard tests/fuzz/*.c)))
FUZZ_LIBS := $(BUILD)/tests/libfuzz.a $(BUILD)/tests/libsupport.a $(BUILD)/libnpf.a

.PHONY: fuzz fuzz-build fuzzers check-fuzz $(FUZZERS:%=fuzz-%) $(FUZZERS:%=check-fuzz-%)

$(BUILD)/tests/libfuzz.a: $(FUZZ_SUPPORT)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

# Replaying, in any build

SANITIZED += check-fuzz

check-fuzz: $(FUZZERS:%=check-fuzz-%)

$(FUZZERS:%=check-fuzz-%): check-fuzz-%: $(BUILD)/tests/replay_%
	@$(SUITE) $< $(wildcard tests/fuzz/findings/$*/*)

$(FUZZERS:%=$(BUILD)/tests/replay_%): $(BUILD)/tests/replay_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o \
		$(BUILD)/obj/tests/fuzz/replay.o $(FUZZ_LIBS)
	$(LINK) -lcmocka -lpcap

# Fuzzing, in a build of its own

FUZZ := $(BUILD)/fuzz
# An input's memory is small, so a short quarantine holds all of it, and spares many page faults.
FUZZ_ASAN := quarantine_size_mb=8:malloc_context_size=8:allocator_release_to_os_interval_ms=-1

# A target's dictionary is the short strings in these sources.
FUZZ_WORDS_expression := compiler/syntax/*.[cly] compiler/protocols.c compiler/fields.c
FUZZ_WORDS_rules := libnpf/text/actions.c libnpf/text/rules.c compiler/syntax/keywords.c
FUZZ_WORDS_list := libnpf/text/*.c
FUZZ_WORDS_bpf_text := libnpf/text/bpf.c
FUZZ_WORDS_http := stream/proto/http/*.c
# The longest input, where 1,024 bytes reach too little.
FUZZ_LENGTH_ftp := 8192
FUZZ_LENGTH_frames := 4096
FUZZ_LENGTH_pcap := 4096

fuzz: $(FUZZERS:%=fuzz-%)

fuzz-build:
	@$(INSTALL_PACKAGES) build fuzz
	@$(MAKE) $(PARALLEL) --silent BUILD=$(FUZZ) CC=$(FUZZ_CC) CFLAGS='-O1 -g' \
		SANITIZE=fuzzer-no-link,address,undefined fuzzers

# A finding is left in $(FUZZ)/NAME, with the log.
$(FUZZERS:%=fuzz-%): fuzz-%: fuzz-build
	@mkdir -p $(FUZZ)/$*/corpus $(FUZZ)/$*/seeds
	@$(FUZZ)/tests/replay_$* --seeds $(FUZZ)/$*/seeds
	@$(if $(FUZZ_WORDS_$*),grep -ohE '"[!$$&-[^-~]+"' $(FUZZ_WORDS_$*) >$(FUZZ)/$*/words)
	@ASAN_OPTIONS=$(FUZZ_ASAN):$$ASAN_OPTIONS \
		$(FUZZ)/tests/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-max_len=$(or $(FUZZ_LENGTH_$*),1024) -artifact_prefix=$(FUZZ)/$*/ \
		$(if $(FUZZ_WORDS_$*),-dict=$(FUZZ)/$*/words) $(FUZZ_ARGS) \
		$(FUZZ)/$*/corpus $(FUZZ)/$*/seeds $(wildcard tests/fuzz/findings/$*) \
		>$(FUZZ)/$*/log 2>&1 || { tail -n 60 $(FUZZ)/$*/log; exit 1; }
	@echo "fuzz-$*: no finding;" $$(grep DONE $(FUZZ)/$*/log)

fuzzers: $(FUZZERS:%=$(BUILD)/tests/fuzz_%) $(FUZZERS:%=$(BUILD)/tests/replay_%)

$(FUZZERS:%=$(BUILD)/tests/fuzz_%): $(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(FUZZ_LIBS)
	$(LINK) -fsanitize=fuzzer -lcmocka -lpcap

# Only the product's own paths count as progress.
ifneq ($(findstring fuzzer,$(SANITIZE)),)
$(BUILD)/obj/tests/%.o: ISA_FLAGS := -fno-sanitize=fuzzer-no-link
endif
