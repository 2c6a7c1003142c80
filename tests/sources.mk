# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The preloaded library under programs that know only libpcap, and flags for the sources' tests.

TEST_LDFLAGS_forward := -Wl,--wrap=sendmmsg,--wrap=getsockopt
TEST_LDFLAGS_live_counts := -Wl,--wrap=getsockopt,--wrap=recv
TEST_LDFLAGS_pcap_source := -Wl,--wrap=dlopen

.PHONY: check-preload

check: check-preload
SANITIZED += check-preload

PRELOAD_PROGRAMS := $(BUILD)/tests/preload/calls $(BUILD)/tests/preload/nids
# AddressSanitizer must come first in a program that was built without it.
PRELOAD_FIRST = $(if $(findstring address,$(SANITIZE)),$(shell $(CC) -print-file-name=libasan.so))

check-preload: $(PRELOAD) $(PRELOAD_PROGRAMS) $(VENV)/.ready
	@NPF_PRELOAD='$(PRELOAD_FIRST) $(abspath $<)' NPF_PROGRAMS=$(abspath $(BUILD))/tests/preload \
		PYTHONPATH=$(CURDIR)/tests/cli:$(CURDIR)/tests/live $(SUITE) $(PYTEST) tests/preload

$(PRELOAD_PROGRAMS): $(BUILD)/tests/preload/%: $(BUILD)/obj/tests/preload/%.o
	@mkdir -p $(@D)
	$(CC) $(NPF_CFLAGS) $(LDFLAGS) -o $@ $< $(if $(filter nids,$*),-lnids,-lpcap)
