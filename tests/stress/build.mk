# Crashes, load and limits at full size, and ThreadSanitizer. Included by the Makefile at the root.

THREADS_BUILD := $(BUILD)/threads
pytest_with = COSTATED=$(1)/costated $(PYTHON) -B -m pytest -q -p no:cacheprovider

# In `make test`, those that have the most threads meet.
THREAD_TESTS := tests/stress/test_crashes.py tests/stress/test_load.py tests/api/test_retries.py \
	tests/api/test_monitoring.py tests/api/test_threads.py tests/api/test_admission.py tests/api/test_preconditions.py
# Seconds before a test takes something to hang. ThreadSanitizer slows the solvers down about thirtyfold.
THREADS_PATIENCE := 300

.PHONY: stress test-threads

stress:
	@.ci/install $(BUILD_DEBS) $(TEST_DEBS)
	@$(MAKE) all
	STRESS=1 $(call pytest_with,$(BUILD)) -s tests/stress
	@PATIENCE=$(THREADS_PATIENCE) $(MAKE) test-threads THREAD_TESTS='tests/api $(filter tests/stress/%,$(THREAD_TESTS))'

test-threads:
	@$(MAKE) BUILD=$(THREADS_BUILD) SANITIZE=thread CFLAGS='$(TEST_CFLAGS)' $(THREADS_BUILD)/costated \
		$(THREADS_BUILD)/disk_type.so
	TSAN_OPTIONS=atexit_sleep_ms=0 $(call pytest_with,$(THREADS_BUILD)) $(THREAD_TESTS)
