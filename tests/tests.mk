# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The tests. docs/development.md tells how to add one.

RESULTS := $(BUILD)/results
TALLY = scripts/tally.py $(if $(NPF_SHARED),--no-skips) $(RESULTS)
# Runs a command as the suite that the target is named for.
SUITE = $(TALLY) run $(SUITE_FLAGS) $(SUITE_PREFIX)$(@:check-%=%)
PYTEST = env PYTHONDONTWRITEBYTECODE=1 HYPOTHESIS_STORAGE_DIRECTORY=$(abspath $(BUILD))/hypothesis \
	$(VENV)/bin/pytest -q -ra -p no:cacheprovider

.PHONY: check check-unit check-cli check-sanitize check-threads check-shared

check: check-sanitize check-shared check-unit check-cli check-threads

# Where the processor lacks AVX-512, these objects are linked before the library, in place of its own.
ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
EMULATE_AVX512 ?= $(shell grep -qw avx512bw /proc/cpuinfo || echo 1)
EMULATED := $(if $(EMULATE_AVX512),$(BUILD)/obj/emulated/avx512.o $(BUILD)/obj/emulated/choose.o)
X86_ENGINES := $(shell grep -ow -m1 avx2 /proc/cpuinfo) avx512
endif

$(BUILD)/obj/emulated/%.o: ISA_FLAGS := -DNPF_EMULATE_AVX512 -Wno-psabi
$(BUILD)/obj/emulated/%.o: vm/vector/%.c
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/tests/npfc-emulated: $(NPFC_OBJECTS) $(EMULATED) $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(LINK)

# Unit tests

UNIT_TESTS := $(patsubst tests/unit/test_%.c,%,$(wildcard tests/unit/test_*.c))
THREAD_TESTS := $(foreach name,$(UNIT_TESTS),$(if $(findstring threads,$(name)),$(name)))
SUPPORT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))
TEST_LDFLAGS_newer := -Wl,--wrap=ether_hostton

.PHONY: $(UNIT_TESTS:%=check-unit-%)

# For tests/support/heap.h.
WRAP_HEAP := $(patsubst %,-Xlinker --wrap=%,malloc calloc realloc posix_memalign free tsearch)
TEST_LDFLAGS_allocation := $(WRAP_HEAP)
TEST_LDFLAGS_threads := $(WRAP_HEAP)

check-unit: $(UNIT_TESTS:%=check-unit-%)

$(UNIT_TESTS:%=check-unit-%): check-unit-%: $(BUILD)/tests/test_%
	@$(SUITE) $(EMULATOR) $<

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(BUILD)/tests/libsupport.a $(EMULATED) \
		$(BUILD)/libnpf.a
	$(LINK) -lcmocka -lpcap $(TEST_LDFLAGS_$*)

$(BUILD)/tests/libsupport.a: $(SUPPORT_OBJECTS)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

# The command line

check-cli: $(BUILD)/npfc $(VENV)/.ready
	@NPFC=$(abspath $<) $(SUITE) $(PYTEST) tests/cli

# Sanitizers, each in a build of its own

SANITIZED += check-unit check-cli
variant = --no-print-directory BUILD=$(BUILD)/$1 SUITE_PREFIX=$1- RESULTS=$(RESULTS) VENV=$(VENV)

check-sanitize: $(VENV)/.ready
	@$(MAKE) $(call variant,asan) SANITIZE=address,undefined $(SANITIZED)

check-threads:
ifneq ($(strip $(THREAD_TESTS)),)
	@$(MAKE) $(call variant,tsan) SANITIZE=thread $(THREAD_TESTS:%=check-unit-%)
else
	@echo "threads: there is no tests/unit/test_*threads*.c to run"
endif

# The checkers and corpora in $(NPF_SHARED)

CONFORM_ENGINES := $(addprefix check-conform-,scalar portable $(X86_ENGINES))
CONFORM = $(NPF_SHARED)/tools/conform.py --npfc $< --corpus $(NPF_SHARED)/corpus/filters
CHECK_CASES = $(NPF_SHARED)/tools/check_cases.py --npfc $< --corpus $(NPF_SHARED)/corpus/cases

.PHONY: $(CONFORM_ENGINES) check-conform-files check-cases check-streams

ifneq ($(NPF_SHARED),)
check-shared: $(CONFORM_ENGINES) check-conform-files check-cases check-streams
else
check-shared:
	@echo "shared: not run, since NPF_SHARED is not set"
endif

$(filter-out %-avx512,$(CONFORM_ENGINES)): check-conform-%: $(BUILD)/npfc
	@$(SUITE) $(CONFORM) --engine $*

check-conform-avx512: $(if $(EMULATED),$(BUILD)/tests/npfc-emulated,$(BUILD)/npfc)
	@$(SUITE) $(CONFORM) --engine avx512

check-conform-files: $(BUILD)/npfc
	@$(SUITE) $(CONFORM) --files

check-cases: $(BUILD)/npfc
	@$(SUITE) $(CHECK_CASES)

check-streams: $(BUILD)/npfc
	@$(SUITE) $(NPF_SHARED)/tools/check_streams.py --npfc $< --corpus $(NPF_SHARED)/corpus/streams
