# libFuzzer on our own parsers. Included by the Makefile at the root; docs/testing.md describes it.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= expressions requests datasets models
FUZZ_DEBS := clang libclang-rt-dev llvm
FUZZ_RUNS_expressions := 5000
FUZZ_RUNS_requests := 600
FUZZ_RUNS_datasets := 3000
FUZZ_RUNS_models := 1000

TEST_DEBS += $(FUZZ_DEBS)

.PHONY: fuzz test-fuzz

# Everything is built again by clang. The vector code is built once, unoptimised and untraced, since it would take
# minutes. Clang's check of pointers refuses `NULL + 0`, which every empty list makes; GCC's runs in `make test`.
# Takes the folder to build in, and the level of optimisation.
fuzz_make = $(MAKE) BUILD=$(BUILD)/$(1) CC=clang CXX=clang++ SANITIZE=address,undefined,fuzzer-no-link \
	CFLAGS='$(2) -gline-tables-only -fno-openmp-simd -fno-sanitize=pointer-overflow -Werror' \
	CPPFLAGS=-DSIMD_BASELINE_ONLY SIMD_LEVELS=baseline SIMD_baseline='-O0 -fno-sanitize=fuzzer-no-link'

fuzz:
	@.ci/install $(BUILD_DEBS) $(FUZZ_DEBS) python3-pytest python3-jsonschema
	+@$(call fuzz_make,fuzz,-O1) fuzzers
	+@$(call fuzz_make,fuzz,-O1) -j1 $(FUZZ_TARGETS:%=fuzz-long/%)

# Optimising would take longer than it saves in so few runs.
test-fuzz:
	+@$(call fuzz_make,fuzz-quick,-O0) $(FUZZ_TARGETS:%=fuzz-quick/%)

FUZZERS := $(FUZZ_TARGETS:%=$(BUILD)/fuzz_%)
EXERCISE_OBJECTS := $(BUILD)/tests/fuzz/exercise.o $(COMMON_OBJECTS) \
	$(filter $(addprefix $(BUILD)/server/,format/% api/% runtime/% store/% control/%),$(SERVER_OBJECTS))

.PHONY: fuzzers
fuzzers: $(FUZZERS) $(BUILD)/seeds

$(FUZZERS): $(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/tests/fuzz/entry.o $(EXERCISE_OBJECTS) $(BUILD)/libcostate.a
	@$(LINK) -fsanitize=fuzzer -Wl,--wrap=monitor_stopped $^ $(SERVER_LIBS) $(SOLVER_LIBS) -o $@
$(BUILD)/fuzz_requests $(BUILD)/fuzz_datasets $(BUILD)/fuzz_models: $(BUILD)/tests/fuzz/mutate_json.o

$(BUILD)/seeds: tests/fuzz/seeds.py $(wildcard tests/*.py tests/api/*.py) $(CATALOG) $(SCHEMAS)
	@rm -rf $@
	@$(PYTHON) -B $< $@

# Takes the options of a run, and a folder for the inputs that it finds. Prints libFuzzer's last figures.
# libmagic gets no signatures, since comparing thousands under the sanitizers would take most of the time.
define run_fuzzer
@mkdir -p $(2)
@MAGIC=/dev/null $< $(1) -dict=$(BUILD)/seeds/$*.dict -max_len=4096 -timeout=60 -rss_limit_mb=2048 \
	-artifact_prefix=$(BUILD)/$*- $(2) $(BUILD)/seeds/$* > $<.log 2>&1 || { tail -n 80 $<.log; exit 1; }
@sed -n 's/^#\([0-9]*\)\sDONE */fuzz $*: \1 runs, /p' $<.log
endef

fuzz-long/%: $(BUILD)/fuzz_% $(BUILD)/seeds
	$(call run_fuzzer,-max_total_time=$(FUZZ_SECONDS),$(BUILD)/corpus/$*)

fuzz-quick/%: $(BUILD)/fuzz_% $(BUILD)/seeds
	@rm -rf $(BUILD)/quick/$*
	$(call run_fuzzer,-seed=1 -runs=$(FUZZ_RUNS_$*),$(BUILD)/quick/$*)
