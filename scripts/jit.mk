# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The jit engine's plug-in, which is built only if LLVM 19 is there. LLVM_CONFIG= leaves it out.

LLVM_CONFIG ?= llvm-config-19
LLVM_HEADERS := $(if $(LLVM_CONFIG),$(shell $(LLVM_CONFIG) --includedir 2>/dev/null))
# libnpf/jit/plugin.h has this name too.
PLUGIN_FILE := npf/jit-1.so
PLUGIN := $(if $(wildcard $(LLVM_HEADERS:=/llvm-c/LLJIT.h)),$(BUILD)/lib/$(PLUGIN_FILE))

# A program in the build folder finds it there. Under .SECONDARY, only a phony target gets it built
# when LLVM has arrived after all else was up to date.
.PHONY: plugin
plugin: $(PLUGIN)
$(BUILD)/npfc $(BUILD)/libnpf.a: | plugin

$(BUILD)/obj/libnpf/jit/plugin/orc.o: ISA_FLAGS := $(LLVM_HEADERS:%=-isystem %)

$(BUILD)/lib/$(PLUGIN_FILE): $(BUILD)/obj/libnpf/jit/plugin/orc.o
	@mkdir -p $(@D)
	$(CC) -shared $(NPF_CFLAGS) $(LDFLAGS) -o $@ $^ \
		$(shell $(LLVM_CONFIG) --link-shared --ldflags --libs)

.PHONY: install-plugin uninstall-plugin

install: install-plugin
uninstall: uninstall-plugin

# Not under LIBDIR, so that npfc, which has libnpf inside it, knows where to look.
install-plugin: $(PLUGIN)
	$(if $(PLUGIN),install -D -m 644 $(PLUGIN) '$(DESTDIR)$(PREFIX)/lib/$(PLUGIN_FILE)')

uninstall-plugin:
	$(RM) '$(DESTDIR)$(PREFIX)/lib/$(PLUGIN_FILE)'
	test ! -d '$(DESTDIR)$(PREFIX)/lib/npf' || \
		rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(PREFIX)/lib/npf'
