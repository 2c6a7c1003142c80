# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The engines' tests from both compilers with warnings as errors, and on emulated processors.

ENGINE_TESTS := $(addprefix check-unit-,verdicts links model sets passes prefix deep deep_random \
	bpf_in bpf_out jit_verdicts jit_rules capture_read capture_write stream_bytes)
ARM64_ROOT := $(abspath $(BUILD))/arm64/root
STRICT = CFLAGS='$(CFLAGS) -Werror' EMULATE_AVX512=
PORTS := $(addprefix check-,gcc clang Haswell Nehalem arm64)

.PHONY: check-portable $(PORTS)

check-portable:
	@$(INSTALL_PACKAGES) build python peers test portable
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync=target $(PORTS)

check-gcc check-clang: check-%:
	@$(MAKE) $(call variant,$*) CC=$* $(STRICT) all python $(ENGINE_TESTS)

# The first has no AVX-512, and the second no AVX at all.
check-Haswell check-Nehalem: check-%: check-gcc
	@$(MAKE) $(call variant,gcc) CC=gcc $(STRICT) SUITE_PREFIX=$*- \
		EMULATOR='qemu-x86_64 -cpu $*' $(ENGINE_TESTS)

check-arm64: $(ARM64_ROOT)/.ready
	@$(MAKE) $(call variant,arm64) CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' $(STRICT) \
		LDFLAGS='$(addprefix -L$(ARM64_ROOT)/,usr/lib/aarch64-linux-gnu lib/aarch64-linux-gnu)' \
		LLVM_HEADERS=$(ARM64_ROOT)/usr/lib/llvm-19/include \
		EMULATOR='qemu-aarch64 -L $(ARM64_ROOT)' $(BUILD)/arm64/npfc $(ENGINE_TESTS)

$(ARM64_ROOT)/.ready: tests/arm64.sh
	@$(RM) -r $(@D)
	@$< $(@D)
	@touch $@
