# SPDX-License-Identifier: MIT OR GPL-2.0-only
# `make python` builds the package for use with PYTHONPATH=$(BUILD)/python. It links to the Python
# sources, so a change to one needs no make.

PYTHON ?= python3
PACKAGE := $(BUILD)/python/npfilter
EXTENSION := $(PACKAGE)/_native.abi3.so
EXTENSION_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard bindings/python/native/*.c))
PACKAGE_SOURCES := $(wildcard $(addprefix bindings/python/npfilter/,*.py *.pyi py.typed))

.PHONY: python

python: $(EXTENSION)
	@find $(PACKAGE) -type l -delete
	@ln -s $(abspath $(PACKAGE_SOURCES)) $(PACKAGE)

$(EXTENSION_OBJECTS): ISA_FLAGS = -isystem \
	'$(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')'

# libnpf's symbols stay inside, so that another copy of it in the process does not interfere.
$(EXTENSION): $(EXTENSION_OBJECTS) $(ROW_OBJECTS) $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--exclude-libs,ALL
