FUZZ_TARGETS ?= recording compressed trace lists options
FUZZ_SECONDS ?= 900
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_DRIVER := $(BUILD)/tests/fuzz-driver
FUZZ_OBJECTS := $(filter-out %/main.o,$(COMPAT_OBJECTS) $(call objects,tests/recorder/tracer.c \
	$(wildcard tests/recorder/datafile*.c tests/scenario/*.c) \
	$(addprefix tests/fuzz/,sandbox.c originals.c recording.c compressed.c trace.c lists.c \
	options.c)))
# These use the shared library, as the plugins do, so that there is one copy of core to observe.
link_fuzzer = $(LINK) $(filter %.o,$^) -L$(BUILD) -lauxflow -Wl,-rpath,'$$ORIGIN/..' \
	$(COMPAT_LIBS) -lipt $(call package_libs,libelf) -o $@

$(FUZZ_DRIVER): $(call objects,tests/fuzz/driver.c) $(FUZZ_OBJECTS) | all
	@mkdir -p $(@D)
	$(link_fuzzer)

$(BUILD)/tests/fuzzer: $(call objects,tests/fuzz/libfuzzer.c) $(FUZZ_OBJECTS) | all
	@mkdir -p $(@D)
	$(link_fuzzer) -fsanitize=fuzzer

# Only the product guides the fuzzer. Clang's test of pointers takes NULL + 0, the end of an empty
# array, for a fault; GCC's does not, and runs in "make check-memory".
ifdef FUZZING
MODE += -fno-sanitize=pointer-overflow
$(BUILD)/obj/core/%.o $(BUILD)/obj/compat/%.o $(BUILD)/obj/plugins/%.o: \
	MODE += -fsanitize=fuzzer-no-link
endif

test-inputs: $(FUZZ_DRIVER)

.PHONY: fuzz fuzzer
fuzzer:
	@$(PACKAGES) install build record check fuzz
	@$(MAKE) $(PARALLEL) $(FUZZ_DRIVER) $(BUILD)/tests/perfdata/test_dump
	@$(MAKE) $(PARALLEL) BUILD=$(FUZZ_BUILD) CC=clang LTO=0 FUZZING=1 \
		SANITIZE=address,undefined CFLAGS='-O1 -gline-tables-only' $(FUZZ_BUILD)/tests/fuzzer

fuzz: fuzzer
	@tests/fuzz/run $(BUILD) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# MUTATE_FOLDERS adds recordings of one's own.
MUTATIONS ?= 5000
.PHONY: mutate
mutate: $(FUZZ_DRIVER)
	@rm -rf $(BUILD)/mutations && $(FUZZ_DRIVER) originals $(abspath $(BUILD))/mutations/originals
	@python3 tests/fuzz/mutate.py --count=$(MUTATIONS) --keep=$(BUILD)/mutations/failed \
		$(if $(SANITIZE),--no-memory-cap) $(PROGRAM) $(BUILD)/mutations/originals/* $(MUTATE_FOLDERS)
