# make            the daemon and the command line: build/costated and build/costate
# make install    those, the libraries, man pages and a systemd unit, under PREFIX (/usr/local)
#
# These install the Debian packages that they lack:
#
# make setup      only those that the two above need
# make demo       carry a log in examples/ to a running controller
# make deb        a Debian package, in build/
# make test       every test, under sanitizers
# make stress     crashes, load and limits at full size, and the API's tests under ThreadSanitizer
# make fuzz       libFuzzer on the parsers, for FUZZ_SECONDS (600) each
# make faults     fail allocations, at length
# make lint       clang-format, clang-tidy, flake8 and mypy
# make bench      time costate against its peers; BENCH="solve steps" picks parts

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
SANITIZE ?=
PEERS ?= $(HOME)/.cache/costate-peers

VERSION := $(shell sed -n 's/.*COSTATE_VERSION "\(.*\)"/\1/p' solver/base/version.h)

BUILD_DEBS := gcc g++ pkg-config jq help2man libmicrohttpd-dev libgnutls28-dev libcjson-dev libsqlite3-dev libcsv-dev libmagic-dev \
	coinor-libipopt-dev libmumps-seq-dev libopenblas-pthread-dev libcurl4-gnutls-dev libnats-dev libjs-chart.js node-react-dom
TEST_DEBS := libcmocka-dev curl git openssl nats-server iproute2 dpkg-dev python3-pytest python3-jsonschema python3-yaml python3-venv python3-setuptools \
	python3-pip python3-wheel python3-numpy python3-pandas python3-matplotlib python3-torch python3-tqdm \
	python3-selenium chromium chromium-driver firefox-esr

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

SOLVER_PACKAGES := ipopt openblas
SERVER_PACKAGES := libmicrohttpd gnutls libcjson sqlite3 libcurl
includes = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(1)))
INCLUDES := -Isolver -Iserver -Iclients -Iclients/c $(call includes,$(SOLVER_PACKAGES) $(SERVER_PACKAGES))
SOLVER_LIBS := $(shell pkg-config --silence-errors --libs openblas) -lm
# Ipopt gets the first MUMPS and BLAS on the line. Debian 13 links it to the parallel MUMPS, whose MPI listens on every
# interface, needs a home folder and leaves files behind; the sequential one brings stubs that stand in for MPI.
IPOPT_LIBS := -Wl,--no-as-needed -ldmumps_seq $(SOLVER_LIBS) -lipopt
SERVER_LIBS := $(shell pkg-config --silence-errors --libs $(SERVER_PACKAGES)) -lcsv -lmagic -lnats -lstdc++

LANGUAGE := -std=c11 -D_GNU_SOURCE -fopenmp-simd -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla
# Neither errno nor floating-point traps are used, and loops vectorise without them. No value changes.
NUMERICS := -fno-math-errno -fno-trapping-math
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(LANGUAGE) $(NUMERICS) $(INCLUDES) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP
LINK = $(CC) $(SANITIZERS) $(CFLAGS) $(LDFLAGS) -pthread

# Each *.simd.c is compiled once per instruction set; see solver/base/simd.h.
SIMD_LEVELS := baseline $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),avx2 avx512)
SIMD_avx2 := -mavx2 -mfma
SIMD_avx512 := -mavx2 -mfma -mavx512f -mavx512dq -mprefer-vector-width=512
# GCC 14 misaligns 64-byte vectors on the stack that AddressSanitizer keeps to find uses after a return.
SIMD_avx512 += $(if $(findstring address,$(SANITIZE)),--param=asan-use-after-return=0)

SOLVER_SIMD := $(wildcard solver/*/*.simd.c)
SOLVER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(SOLVER_SIMD) solver/ipopt/main.c,$(wildcard solver/*/*.c))) \
	$(foreach level,$(SIMD_LEVELS),$(SOLVER_SIMD:%.simd.c=$(BUILD)/%.$(level).o))
SOLVER_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/solver/*/test_*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/solver/*.c))

sources = $(shell find $(wildcard solver server clients examples bench tests) -name '$(1)' | sort)
C_FILES = $(call sources,*.c)

.PHONY: all clean setup demo test test-daemon test-library test-solver test-api lint lint-python lint-format tidy bench
.DELETE_ON_ERROR:

all: $(BUILD)/costated

clean:
	rm -rf $(BUILD)

# These call make again, since the flags above come from the packages that they install.
setup:
	@.ci/install $(BUILD_DEBS)

demo:
	@.ci/install $(BUILD_DEBS) curl
	@$(MAKE) all
	@COSTATED=$(BUILD)/costated examples/demo.sh

# Points-to analysis is slow on large instrumented functions.
TEST_CFLAGS := -O1 -g1 -Werror -fno-tree-pta
SANITIZED_MAKE = $(MAKE) BUILD=$(BUILD)/sanitized SANITIZE=address,undefined CFLAGS='$(TEST_CFLAGS)'

# pytest keeps one core busy, so it starts first. The rest follow beside it, each as soon as a core is free.
test:
	@.ci/install $(BUILD_DEBS) $(TEST_DEBS)
	+@$(SANITIZED_MAKE) all
	@$(MAKE) test-daemon test-library test-fuzz test-threads

test-daemon:
	+@$(SANITIZED_MAKE) test-api

test-library:
	+@$(SANITIZED_MAKE) test-solver test-faults

lint:
	@.ci/install $(BUILD_DEBS) libcmocka-dev clang-format clang-tidy flake8 mypy python3-numpy
	@$(MAKE) lint-format lint-python tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES) $(call sources,*.h) $(call sources,*.cpp)

lint-python:
	$(PYTHON) -m flake8
	$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy bench clients/python/costate examples

bench: $(PEERS)/bin/python
	@.ci/install $(BUILD_DEBS) nats-server
	@$(MAKE) all
	@COSTATED=$(BUILD)/costated $(PEERS)/bin/python -B bench/run.py $(BENCH)

$(PEERS)/bin/python:
	@conda=$$(command -v micromamba || command -v mamba || command -v conda) || \
		{ echo "The peers come from conda-forge: install micromamba, mamba or conda first."; exit 1; }; \
	$$conda create -y -p $(PEERS) --override-channels -c conda-forge python=3.12 casadi jax optax pandas scipy tqdm \
		jaxopt flax joblib

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) -c $< -o $@

define simd_rule
$$(BUILD)/%.$(1).o: %.simd.c
	@mkdir -p $$(@D)
	@echo "  CC $$< ($(1))"
	@$$(COMPILE) -ffp-contract=fast $$(SIMD_$(1)) '-DSIMD_NAME(name)=name##_$(1)' -c $$< -o $$@
endef
$(foreach level,$(SIMD_LEVELS),$(eval $(call simd_rule,$(level))))

# Ipopt's program, which goes inside the library. A sanitizer's memory would be charged to the solve.
$(BUILD)/costate-ipopt: SANITIZERS :=
$(BUILD)/costate-ipopt: $(BUILD)/solver/ipopt/main.o
	@$(LINK) -s $^ $(IPOPT_LIBS) -o $@
$(BUILD)/solver/ipopt/child.o: $(BUILD)/costate-ipopt
$(BUILD)/solver/ipopt/child.o: INCLUDES += -Wa,-I$(BUILD)

$(BUILD)/libcostate.a: $(SOLVER_OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/tests/solver/%.o: INCLUDES += -Itests/solver
$(SOLVER_TESTS): %: %.o $(TEST_SUPPORT) $(BUILD)/libcostate.a
	@$(LINK) $^ -lcmocka $(SOLVER_LIBS) -o $@

%.passed: %
	@$< > $@.log 2>&1 || { cat $@.log; exit 1; }
	@grep -F '[  PASSED  ]' $@.log | sed 's|$$| $*|'
	@mv $@.log $@

test-solver: $(SOLVER_TESTS:%=%.passed)

test-api: all
	COSTATED=$(BUILD)/costated $(PYTHON) -B -m pytest -q -p no:cacheprovider tests

# The peer's headers come with acados, which may be absent.
# The analyser's budget for one function. Its default, 225000, takes two and a half times as long.
TIDY_NODES ?= 75000

tidy: $(filter-out tidy/bench/acados_peer.c,$(C_FILES:%=tidy/%))
tidy/%:
	@out=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(INCLUDES) -Itests/solver \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) 2>&1) || { echo "$$out"; exit 1; }

-include clients/build.mk server/build.mk server/web/build.mk server/package/build.mk
-include tests/fuzz/build.mk tests/stress/build.mk tests/faults/build.mk
-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
