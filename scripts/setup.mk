# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The targets that install what they lack. Each does its work in a second make, because the first
# has read the makefiles, and asked the compiler about itself, before there was a compiler.

VENV := $(BUILD)/venv
SAMPLE := $(BUILD)/sample.pcap
INSTALL_PACKAGES := scripts/packages.sh install
# Flags for that second make: a job per core, unless the user has chosen.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: run test report-packages

run:
	@$(INSTALL_PACKAGES) build
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/npfc $(SAMPLE)
	$(BUILD)/npfc -v -r $(SAMPLE) --count 'tcp port 443'

test:
	@$(INSTALL_PACKAGES) build python peers test guest deb lint bench-build
	@$(RM) -r $(RESULTS)
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync=target lint check; $(TALLY) total $$?

$(SAMPLE): $(BUILD)/mktrace
	$< --packets 1000000 --snaplen 75 >$@

lint-python format: $(VENV)/.ready

$(VENV)/.ready: scripts/requirements.txt
	@echo "Installing from PyPI into $(VENV):" $$(grep -v '^#' $<)
	@python3 -m venv --clear $(VENV)
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# Name what is missing before the compiler stumbles over it, on a tree that has not built yet.
ifeq ($(wildcard $(BUILD)/libnpf.a),)
$(LIB_OBJECTS) $(NPFC_OBJECTS) $(GENERATED) $(BUILD)/compiler/grammar.h: | report-packages
endif

report-packages:
	@scripts/packages.sh report build
