# Each tests/*/test_NAME.c is one Check program. It may use the insides of core and compat.
TEST_SOURCES := $(sort $(wildcard tests/*/test_*.c))
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)
TEST_CFLAGS = $(CORE_CFLAGS) $(COMPAT_CFLAGS) -Itests $(call package_cflags,check)
TEST_LIBS = $(CORE_LIBS) $(COMPAT_LIBS) -lipt $(call package_libs,check)
TEST_ARCHIVE := $(BUILD)/tests/product.a

$(BUILD)/obj/tests/%.o: LOCAL_CFLAGS = $(TEST_CFLAGS)

$(TEST_ARCHIVE): $(CORE_OBJECTS) $(filter-out %/main.o,$(COMPAT_OBJECTS)) \
		$(call objects,$(call sources,tests/support))
	@mkdir -p $(@D)
	rm -f $@ && gcc-ar qcs $@ $^

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(TEST_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(TEST_LIBS) -o $@
