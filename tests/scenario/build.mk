SCENARIO_SOURCES := $(filter-out %/main.c,$(wildcard tests/scenario/*.c))
MAKE_SCENARIO := $(BUILD)/tests/make-scenario
TEST_LIBRARY_SOURCES += $(SCENARIO_SOURCES)

$(MAKE_SCENARIO): $(call objects,tests/scenario/main.c $(SCENARIO_SOURCES) tests/recorder/tracer.c \
		$(wildcard tests/recorder/datafile*.c core/util/*.c))
	@mkdir -p $(@D)
	$(LINK) $^ -lipt $(call package_libs,libelf) -o $@

test-inputs: $(MAKE_SCENARIO)
