# The suites again, in builds of their own.
LEAST_COVERAGE ?= 90
COVERAGE_BUILD := $(BUILD)/coverage

.PHONY: check-memory coverage
check-memory:
	@ASAN_OPTIONS=detect_leaks=1 UBSAN_OPTIONS=print_stacktrace=1 \
		LSAN_OPTIONS=suppressions=$(CURDIR)/tests/measure/leaks.txt:print_suppressions=0 \
		$(MAKE) --no-print-directory check \
		BUILD=$(BUILD)/memory SANITIZE=address,undefined LTO=0 CFLAGS='-O1 -g1'

coverage:
	@if [ -d $(COVERAGE_BUILD) ]; then find $(COVERAGE_BUILD) -name '*.gcda' -delete; fi
	@$(MAKE) --no-print-directory check BUILD=$(COVERAGE_BUILD) LTO=0 CFLAGS=-O1 COVERAGE=1
	@python3 tests/measure/line_coverage.py $(COVERAGE_BUILD) $(LEAST_COVERAGE)

ifdef COVERAGE
$(BUILD)/obj/core/%.o $(BUILD)/obj/compat/%.o: MODE += --coverage -fprofile-update=atomic
LDFLAGS += --coverage
endif
