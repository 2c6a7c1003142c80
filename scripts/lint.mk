# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The linters and formatters.

TREE := $(patsubst ./%,%,$(shell find . \( -name '.?*' -type d -o -path ./build \
	-o -path './$(BUILD)' \) -prune -o -type f -print))
C_FILES := $(filter %.c %.h %.cc %.hpp,$(TREE))
PYTHON_FILES := $(filter %.py %.pyi,$(TREE))
SHELL_FILES := $(filter %.sh %.bash,$(TREE)) .ci/run
# Only kbuild can compile what runs in the kernel, and the tests give it strict warnings.
TIDY_FILES := $(filter-out kmod/% tests/kernel/drivers/%,$(filter %.c %.cc,$(C_FILES)))
TIDY_STAMPS := $(patsubst %,$(BUILD)/obj/%.o,$(basename $(TIDY_FILES)))
RUFF = RUFF_CACHE_DIR=$(BUILD)/ruff $(VENV)/bin/ruff

.PHONY: lint lint-chart lint-format lint-layers lint-tidy lint-python lint-shell format tidy-stamps

lint: lint-chart lint-format lint-layers lint-tidy lint-python lint-shell

lint-chart:
	@scripts/chart.py docs/performance.md | cmp -s - docs/engines.svg || \
		{ echo "docs/engines.svg is out of date: run make format" >&2; exit 1; }

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	@python3 scripts/layers.py docs/architecture.md \
		$(filter-out tests/% bench/%,$(C_FILES) $(filter %.y %.l,$(TREE)))

# A build in a folder of its own, with clang-tidy for the compiler and stamps for the objects. So
# each file is parsed with the flags that it is built with, and again only when it would be rebuilt.
lint-tidy:
	@$(MAKE) $(PARALLEL) --silent --keep-going BUILD=$(BUILD)/lint TIDY=1 tidy-stamps

ifdef TIDY
# How far the analyser explores each function. Its own default, 225000, takes six times as long.
TIDY_NODES ?= 15000
TIDY_DEPTH := -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
# As system headers, the generated ones are not judged.
tidy = $(CC) $1 -MM -MP -MT $@ -MF $(@:.o=.d) $< && \
	clang-tidy --quiet $< -- -isystem $(BUILD) -fno-caret-diagnostics $(TIDY_DEPTH) $1 && touch $@
COMPILE = $(call tidy,$(NPF_CPPFLAGS) $(NPF_CFLAGS) $(ISA_FLAGS))
COMPILE_CXX = $(call tidy,$(NPF_CPPFLAGS) $(BENCH_CXXFLAGS))

tidy-stamps: $(TIDY_STAMPS)
$(TIDY_STAMPS): $(filter %.clang-tidy,$(TREE)) | $(BUILD)/compiler/grammar.h
endif

lint-python:
	@$(RUFF) check --quiet $(PYTHON_FILES)
	@$(RUFF) format --quiet --check $(PYTHON_FILES)
	@$(VENV)/bin/mypy --cache-dir $(BUILD)/mypy $(filter-out tests/%,$(PYTHON_FILES))

lint-shell:
	@shellcheck $(SHELL_FILES)

format:
	@scripts/chart.py docs/performance.md >docs/engines.svg
	@clang-format -i $(C_FILES)
	@$(RUFF) check --quiet --select I --fix $(PYTHON_FILES)
	@$(RUFF) format --quiet $(PYTHON_FILES)
