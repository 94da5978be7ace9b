# It is loaded ahead of any sanitizer's library, so it is built without one.
$(BUILD)/tests/faults/injector.so: tests/faults/injector.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -shared -fPIC -fvisibility=hidden $< -pthread -ldl -o $@

test-inputs: $(BUILD)/tests/faults/injector.so

.PHONY: check-faults
check-faults:
	@TEST_SWEEP=all $(MAKE) --no-print-directory check SUITES=faults/test_sweeps
