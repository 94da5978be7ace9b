# Each tests/*/test_NAME.c is one Check program. It may use the insides of core and compat.
# A folder adds its own rules in tests/*/build.mk: TEST_LIBRARY_SOURCES += code that suites link,
# and "test-inputs: FILES" for what must exist before they run.
TEST_SOURCES := $(sort $(wildcard tests/*/test_*.c))
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)
TEST_CFLAGS = $(CORE_CFLAGS) $(COMPAT_CFLAGS) -Itests $(call package_cflags,check) \
	-DSOURCE_ROOT='"$(CURDIR)"' -DBUILD_ROOT='"$(abspath $(BUILD))"'
TEST_LIBS = $(CORE_LIBS) $(COMPAT_LIBS) -lipt $(call package_libs,check)
TEST_ARCHIVE := $(BUILD)/tests/product.a
TEST_LIBRARY_SOURCES := $(call sources,tests/support)
# No test, fuzzer or demo may ask a debuginfod other than its own.
unexport DEBUGINFOD_URLS
# What "make check" runs: all, or for example SUITES="user/test_truth system/%".
SUITES ?= %
CHOSEN_PROGRAMS = $(filter $(addprefix $(BUILD)/tests/,$(SUITES)),$(TEST_PROGRAMS))
# A second make, on every CPU unless the caller chose a number.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

include $(sort $(wildcard tests/*/build.mk))

$(BUILD)/obj/tests/%.o: LOCAL_CFLAGS = $(TEST_CFLAGS) -fno-lto

# The product is optimized as a whole once, and not again for each program that links it.
# No library is linked here, so clang would warn of -pthread.
TESTED_OBJECTS := $(CORE_OBJECTS) $(filter-out %/main.o,$(COMPAT_OBJECTS))
$(BUILD)/tests/product.o: $(TESTED_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(filter-out -pthread,$(ALL_CFLAGS)) -r $(if $(IS_CLANG),,-flinker-output=nolto-rel) \
		$^ -o $@

$(TEST_ARCHIVE): $(if $(filter 1,$(LTO)),$(BUILD)/tests/product.o,$(TESTED_OBJECTS)) \
		$(call objects,$(TEST_LIBRARY_SOURCES))
	@mkdir -p $(@D)
	@rm -f $@ && $(AR) qcs $@ $^

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(TEST_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(TEST_LIBS) -o $@

.PHONY: check check-threads demo test-inputs test-programs
test-inputs:
test-programs: all test-inputs $(CHOSEN_PROGRAMS)

# The build is left to a second make, which sees the packages that the first has installed.
# Where default-perf fails, the installed perf stands in, and run-suites closes by saying so.
check:
	@$(PACKAGES) install build record check
	@$(MAKE) $(PARALLEL) test-programs
	@export PERF="$${PERF:-$$(tests/support/default-perf)}"; \
		PERF=$$(tests/support/find-perf) && tests/support/run-suites $(CHOSEN_PROGRAMS)

check-threads:
	@$(MAKE) --no-print-directory check BUILD=$(BUILD)/threads SANITIZE=thread LTO=0 \
		SUITES='user/test_parallel user/test_changing_code'

demo:
	@$(PACKAGES) install build record
	@$(MAKE) -s $(PARALLEL) all $(RECORDER) $(PROGRAMS)/server
	@tests/user/demo $(BUILD)
