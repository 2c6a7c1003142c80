# SPDX-License-Identifier: MIT OR GPL-2.0-only
# npf.ko, and its installation through DKMS.

KERNEL_HEADERS ?= /lib/modules/$(shell uname -r)/build
DKMS_SOURCES ?= /usr/src
DKMS ?= dkms
DKMS_TREE = $(DESTDIR)$(DKMS_SOURCES)/npf-$(VERSION)

KMOD_FILES := $(filter-out vm/vector/% vm/port/user.%, $(wildcard $(addsuffix /*.[ch], \
	kmod kmod/stream vm vm/* stream/flow stream/packet stream/store)))

.PHONY: kmod install-dkms uninstall-dkms

# $(call kbuild,HEADERS,FOLDER,VARIABLES). kbuild gets none of this make's variables, and makes no BTF.
kbuild = env -i PATH="$$PATH" make -s -j$$(nproc) -C $1 M=$(abspath $2) \
	CONFIG_DEBUG_INFO_BTF_MODULES= $3 modules

# $(call link_sources,FOLDER,FILES,KBUILD). kbuild writes beside its sources, so it gets links to them.
link_sources = mkdir -p $(sort $(dir $(addprefix $1/,$2))) && find $1 -type l -delete && \
	$(foreach file,$2,ln -s $(CURDIR)/$(file) $1/$(file) &&) ln -s $(CURDIR)/$3 $1/Kbuild

kmod:
	@test -e "$(KERNEL_HEADERS)/Makefile" || { echo "No kernel headers in $(KERNEL_HEADERS):" \
		"install them, or set KERNEL_HEADERS" >&2; exit 1; }
	@$(call link_sources,$(BUILD)/kmod,$(KMOD_FILES),kmod/Kbuild)
	@$(call kbuild,$(KERNEL_HEADERS),$(BUILD)/kmod)
	@echo "Built $(BUILD)/kmod/npf.ko"

# With DESTDIR, as for a package, this only puts the sources in place.
install-dkms:
	$(RM) -r "$(DKMS_TREE)"
	install -D -m 644 kmod/Kbuild "$(DKMS_TREE)/Kbuild"
	@for file in $(KMOD_FILES); do install -D -m 644 $$file "$(DKMS_TREE)/$$file" || exit; done
	sed 's/@VERSION@/$(VERSION)/' kmod/dkms.conf >"$(DKMS_TREE)/dkms.conf"
	$(if $(DESTDIR),,$(DKMS) install npf/$(VERSION))

uninstall-dkms:
	$(if $(DESTDIR),,$(DKMS) remove npf/$(VERSION) --all)
	$(RM) -r "$(DKMS_TREE)"
