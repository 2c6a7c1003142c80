# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The benchmarks. BENCH_ARGS selects from them: make bench-engines BENCH_ARGS=--help

BENCH_ARGS ?=
BENCH_PYTHON := python3
BENCH_OBJ := $(BUILD)/obj/bench
CONTESTANTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard bench/contestants/*.c))
BENCH_CXXFLAGS = -std=gnu++17 -pthread -Wall -Wextra $(SANITIZE_FLAGS) $(CFLAGS) $(ISA_FLAGS)
COMPILE_CXX ?= $(CXX) $(NPF_CPPFLAGS) $(BENCH_CXXFLAGS) -MMD -MP -c -o $@ $<

# Each NAME is the target bench-NAME and the driver time_NAME.py.
BENCHMARKS := engines files updates lookup loading streams python tables archives

.PHONY: bench $(BENCHMARKS:%=bench-%)

# In turn even under -j, so that none disturbs another.
bench:
	@for name in $(BENCHMARKS); do $(MAKE) --no-print-directory bench-$$name || exit; done

bench-engines: BENCH_PROGRAMS := $(BUILD)/bench/engines
bench-files: BENCH_PROGRAMS := $(BUILD)/npfc $(BUILD)/bench/walk
bench-updates bench-lookup: BENCH_PROGRAMS := $(BUILD)/bench/tables
bench-loading: BENCH_PROGRAMS := $(BUILD)/npfc $(BUILD)/bench/tables
bench-streams: BENCH_PROGRAMS := $(BUILD)/npfc $(BUILD)/bench/tracker $(BUILD)/bench/nids
bench-python bench-tables: BENCH_PROGRAMS := python $(VENV)/.ready
bench-archives: BENCH_PROGRAMS := $(BUILD)/npfc python $(VENV)/.ready
bench-python bench-tables bench-archives: BENCH_PYTHON := PYTHONPATH=$(BUILD)/python $(VENV)/bin/python
$(BENCHMARKS:%=bench-%): bench-%:
	@$(INSTALL_PACKAGES) build python peers bench-build bench
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/mktrace $(BENCH_PROGRAMS)
	@$(BENCH_PYTHON) -B bench/time_$*.py --build $(BUILD) $(BENCH_ARGS)

$(BUILD)/mktrace: $(BENCH_OBJ)/mktrace.o
$(BUILD)/bench/walk: $(BENCH_OBJ)/walk.o $(BENCH_OBJ)/trace.o
$(BUILD)/mktrace $(BUILD)/bench/walk:
	@mkdir -p $(@D)
	$(CC) $(NPF_CFLAGS) $(LDFLAGS) -o $@ $^

$(BUILD)/bench/engines: $(BENCH_OBJ)/engines.o $(BENCH_OBJ)/trace.o $(CONTESTANTS) $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) $(LDFLAGS) -o $@ $^ $(NPF_LIBS) \
		$(shell pkg-config --libs benchmark libpcap libdpdk)

$(BUILD)/bench/tables: $(patsubst %.cc,$(BUILD)/obj/%.o,$(wildcard bench/tables/*.cc)) \
		$(BENCH_OBJ)/contestants/libpcap.o $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) $(LDFLAGS) -o $@ $^ $(NPF_LIBS) -lpcap -lrte_acl -lrte_eal

$(BUILD)/bench/tracker: $(patsubst %,$(BENCH_OBJ)/streams/%.o,tracker feeder touch floor overload queue) \
		$(BENCH_OBJ)/trace.o $(BUILD)/libnpf.a
	@mkdir -p $(@D)
	$(LINK) -lm

$(BUILD)/bench/nids: $(BENCH_OBJ)/streams/nids.o
	@mkdir -p $(@D)
	$(CC) $(NPF_CFLAGS) $(LDFLAGS) -o $@ $^ -lnids -lpcap

# As system headers, DPDK's are spared our warnings.
$(BENCH_OBJ)/contestants/dpdk.o $(BENCH_OBJ)/tables/acl.o: ISA_FLAGS = -DALLOW_EXPERIMENTAL_API \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags libdpdk))

$(BUILD)/obj/%.o: %.cc
	@mkdir -p $(@D)
	$(COMPILE_CXX)
