# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The tests that run in QEMU, all in one boot. docs/kmod.md tells how to add one.

# Where the guests' kernels are kept, and which one runs.
KERNELS ?= $(BUILD)/kernels
SERIES ?= 6.1
GUEST_KERNEL = $(abspath $(KERNELS))/$(SERIES)
GUEST_BUILD = $(BUILD)/guest-$(SERIES)

GUEST_TESTS ?= $(patsubst tests/kernel/test_%,%,$(basename $(wildcard tests/kernel/test_*)))
guest_test = $(or $(wildcard tests/kernel/test_$1.sh),$(BUILD)/tests/kernel/test_$1)
GUEST_PROGRAMS = $(foreach name,$(GUEST_TESTS),$(call guest_test,$(name)))
GUEST_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/kernel/support/*.c))
GUEST_DRIVERS := $(wildcard tests/kernel/drivers/*.c)
GUEST_FLAGS := NPF_FLAGS='-g0 -Werror -Wframe-larger-than=1024 -Wvla -Wmissing-prototypes'

GUEST = tests/kernel/guest.sh $(GUEST_KERNEL) env NPFC=$(abspath $(BUILD))/npfc \
	MODULES=$(abspath $(GUEST_BUILD)) DRIVERS=$(abspath $(GUEST_BUILD))/tests/kernel/drivers \
	BUILD=$(abspath $(BUILD)) \
	$(foreach name,NPF_SHARED NPF_TEST_SEED NPF_TEST_ROUNDS,$(if $($(name)),$(name)=$($(name))))

.PHONY: check-kmod check-kmod-6.12 check-dkms guest guest-kernel guest-modules

check: check-kmod

check-kmod: guest-modules $(GUEST_PROGRAMS) $(BUILD)/npfc $(filter python,$(GUEST_TESTS))
	@$(SUITE) $(GUEST) tests/kernel/run.sh $(GUEST_PROGRAMS)

check-kmod-6.12:
	@$(MAKE) --no-print-directory SERIES=6.12 SUITE_PREFIX=6.12- check-kmod

# DKMS builds and installs the module for the guest's kernel, in folders of the build's own.
check-dkms: SUITE_FLAGS := --single
check-dkms: TOP = $(abspath $(BUILD))/dkms
check-dkms: guest-kernel
	@$(RM) -r $(TOP) && mkdir -p $(TOP)/tree $(TOP)/modules
	@$(SUITE) env -i PATH="$$PATH:/usr/sbin" make install-dkms DKMS_SOURCES=$(TOP)/src \
		DKMS="dkms --sourcetree $(TOP)/src --dkmstree $(TOP)/tree --installtree $(TOP)/modules \
		--kernelsourcedir $(GUEST_KERNEL)/headers -k $$(cat $(GUEST_KERNEL)/release) --no-depmod"
	@ls $(TOP)/modules/*/updates/dkms/npf.ko*

# For example: make guest RUN='insmod $$MODULES/npf.ko && $$NPFC -D'
guest: guest-modules $(BUILD)/npfc
	@$(GUEST) sh -c "$$RUN"

guest-kernel:
	@tests/kernel/fetch.sh $(SERIES) $(GUEST_KERNEL)

guest-modules: guest-kernel
	@$(call link_sources,$(GUEST_BUILD),$(KMOD_FILES) $(GUEST_DRIVERS) \
		$(wildcard stream/fdir/*),tests/kernel/Kbuild)
	@ln -s $(CURDIR)/kmod/Kbuild $(GUEST_BUILD)/kmod/Kbuild
	@$(call kbuild,$(GUEST_KERNEL)/headers,$(GUEST_BUILD),$(GUEST_FLAGS))

$(BUILD)/tests/kernel/test_%: $(BUILD)/obj/tests/kernel/test_%.o $(BUILD)/tests/kernel/libguest.a \
		$(BUILD)/tests/libsupport.a $(BUILD)/libnpf.a
	$(LINK) -lcmocka -lpcap $(TEST_LDFLAGS_$*)

$(BUILD)/tests/kernel/libguest.a: $(GUEST_SUPPORT)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^
