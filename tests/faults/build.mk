# Failing allocations. Included by the Makefile at the root; docs/testing.md describes it.

FAULTS_PER_REQUEST ?= 3

.PHONY: faults test-faults

faults:
	@.ci/install $(BUILD_DEBS) python3-pytest python3-jsonschema
	+@$(SANITIZED_MAKE) all $(BUILD)/sanitized/failing_malloc.so $(BUILD)/sanitized/failing_ipopt.so test-faults FAULTS_PER_REQUEST=20
	FAULT_ROUNDS=200 COSTATED=$(BUILD)/sanitized/costated $(PYTHON) -B -m pytest -qs -p no:cacheprovider tests/faults

WRAPPED := monitor_stopped malloc calloc realloc aligned_alloc arena_alloc arena_reserve arena_copy arena_grow

$(BUILD)/fail_allocations: $(BUILD)/tests/faults/fail_allocations.o $(EXERCISE_OBJECTS) $(BUILD)/libcostate.a
	@$(LINK) $(WRAPPED:%=-Wl,--wrap=%) $^ $(SERVER_LIBS) $(SOLVER_LIBS) -o $@

test-faults: $(BUILD)/fail_allocations $(BUILD)/seeds
	@timeout 3600 $< $(FAULTS_PER_REQUEST) $(BUILD)/seeds/requests/*

# These go in front of any sanitizer, so they have none themselves.
$(BUILD)/failing_malloc.so: solver/base/random.c
$(BUILD)/%.so: tests/faults/%.c
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(INCLUDES) $(CFLAGS) -shared -fPIC -Wl,-Bsymbolic $^ -lm -o $@

test-api: $(BUILD)/failing_malloc.so $(BUILD)/disk_type.so $(BUILD)/failing_ipopt.so
