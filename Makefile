# SPDX-License-Identifier: MIT OR GPL-2.0-only
# `make` builds npfc and libnpf, and installs nothing. docs/development.md lists the other targets.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
# For example: make BUILD=build/asan SANITIZE=address,undefined
SANITIZE ?=

WARNINGS := -Wall -Wextra -Wno-missing-field-initializers -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
# Only GCC defines these by itself.
SANITIZE_FLAGS += $(if $(findstring address,$(SANITIZE)),-D__SANITIZE_ADDRESS__) \
	$(if $(findstring thread,$(SANITIZE)),-D__SANITIZE_THREAD__)
NPF_CPPFLAGS := -I. -Iinclude -I$(BUILD) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DNPF_VERSION='"$(VERSION)"' $(CPPFLAGS)
NPF_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(SANITIZE_FLAGS) $(CFLAGS)
NPF_LIBS := -lz -lzstd -llz4 -llzma -lurcu-bp
COMPILE = $(CC) $(NPF_CPPFLAGS) $(NPF_CFLAGS) $(ISA_FLAGS) -MMD -MP -c -o $@ $<
LINK = $(CC) $(NPF_CFLAGS) $(LDFLAGS) -o $@ $^ $(NPF_LIBS)

LIB_SOURCES := $(wildcard vm/*.c vm/*/*.c compiler/*.c compiler/*/*.c compiler/*/*/*.c \
	stream/*/*.c stream/proto/*/*.c libnpf/*.c libnpf/*/*.c)
GENERATED := $(BUILD)/compiler/grammar.c $(BUILD)/compiler/scanner.c
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o) $(GENERATED:.c=.o) \
	$(addprefix $(BUILD)/llhttp/,api.o http.o llhttp.o)
ROW_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard rows/*.c))
NPFC_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard npfc/*.c npfc/*/*.c)) $(ROW_OBJECTS)

.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:
.PHONY: all clean

all: $(BUILD)/npfc

$(BUILD)/npfc: $(NPFC_OBJECTS) $(BUILD)/libnpf.a
	$(LINK)

$(BUILD)/libnpf.a: $(LIB_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
$(BUILD)/obj/vm/vector/avx2.o: ISA_FLAGS := -mavx2 -mbmi -mbmi2 -mpopcnt
$(BUILD)/obj/vm/vector/avx512.o: ISA_FLAGS := -mavx512f -mavx512bw -mbmi -mbmi2 -mpopcnt
endif

$(BUILD)/compiler/%.c $(BUILD)/compiler/%.h: compiler/syntax/%.y
	@mkdir -p $(@D)
	bison -Wall -Werror --header=$(BUILD)/compiler/$*.h -o $(BUILD)/compiler/$*.c $<

$(BUILD)/compiler/%.c: compiler/syntax/%.l
	@mkdir -p $(@D)
	flex -o $@ $<

$(BUILD)/compiler/%.o: $(BUILD)/compiler/%.c
	$(COMPILE)

$(filter $(BUILD)/obj/compiler/% $(BUILD)/compiler/%,$(LIB_OBJECTS)): | $(BUILD)/compiler/grammar.h

clean:
	$(RM) -r $(BUILD)

include $(wildcard scripts/*.mk bindings/*/*.mk tests/*.mk bench/*.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/compiler -name '*.d' 2>/dev/null)
