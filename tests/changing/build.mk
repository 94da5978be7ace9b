CHANGING_SOURCES := $(addprefix tests/changing/,changing.c kernel.c processes.c run.c slots.c)
MAKE_CHANGING := $(BUILD)/tests/make-changing
TEST_LIBRARY_SOURCES += $(CHANGING_SOURCES)

$(MAKE_CHANGING): $(call objects,tests/changing/main.c $(CHANGING_SOURCES) \
		$(addprefix tests/scenario/,assemble.c elf.c files.c settings.c) \
		tests/recorder/tracer.c $(wildcard tests/recorder/datafile*.c core/util/*.c))
	@mkdir -p $(@D)
	$(LINK) $^ -lipt $(call package_libs,libelf) -o $@

test-inputs: $(MAKE_CHANGING)

# The library once more, with small_cache.c's limit on the code cache in place of the real one.
SMALL_CACHE := $(BUILD)/tests/small-cache/$(SONAME)
UNLIMITED_CACHE := $(BUILD)/obj/tests/changing/unlimited_cache.o

$(UNLIMITED_CACHE): core/code/cache.c $(call objects,core/code/cache.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(CORE_CFLAGS) -Dcode_cache_is_large=unused_cache_is_large -c $< -o $@

$(SMALL_CACHE): $(filter-out $(call objects,core/code/cache.c),$(CORE_OBJECTS)) \
		$(UNLIMITED_CACHE) $(call objects,tests/changing/small_cache.c) $(EXPORTS) \
		$(PRIVATE_EXPORTS)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) $(CORE_LIBS)

test-inputs: $(SMALL_CACHE)
test-inputs: $(BUILD)/tests/crossings.so
