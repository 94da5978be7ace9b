# The readers of the exports are large packages, so "make check" does without them.
READERS_SUITE := $(BUILD)/tests/profile/readers
.PHONY: check-exports

$(READERS_SUITE): $(BUILD)/obj/tests/profile/readers.o $(TEST_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(TEST_LIBS) -o $@

check-exports:
	@$(PACKAGES) install build record check exports
	@$(MAKE) $(PARALLEL) all recordings $(READERS_SUITE)
	@PERF=$$(tests/support/find-perf) tests/support/run-suites $(READERS_SUITE)
