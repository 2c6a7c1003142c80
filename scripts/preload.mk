# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The library that gives NPF's live capture to programs that use libpcap.

PRELOAD := $(BUILD)/lib/libnpf-pcap.so

.PHONY: install-preload uninstall-preload

all: $(PRELOAD)
install: install-preload
uninstall: uninstall-preload

# It finds libnpf beside itself, wherever LD_PRELOAD points.
$(PRELOAD): $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard preload/*.c)) $(BUILD)/lib/$(SHARED)
	$(CC) -shared $(NPF_CFLAGS) $(LDFLAGS) -Wl,-soname,$(@F),-rpath,'$$ORIGIN' \
		$(if $(SANITIZE),,-z defs) -o $@ $^

install-preload: $(PRELOAD)
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $<

uninstall-preload:
	$(RM) '$(DESTDIR)$(LIBDIR)/$(notdir $(PRELOAD))'
