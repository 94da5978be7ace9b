RECORDER := $(BUILD)/record
RECORDER_LIBRARY_SOURCES := $(wildcard tests/recorder/datafile*.c) tests/recorder/tracer.c
QEMU_PLUGIN_SOURCES := $(addprefix tests/recorder/,qemu_plugin.c observer.c log.c)
RECORDER_SOURCES := $(RECORDER_LIBRARY_SOURCES) $(addprefix tests/recorder/,main.c capture.c \
	native.c branches.c observer.c log.c schedule.c replay.c output.c)
QEMU_MAJOR = $(shell qemu-x86_64 --version 2>/dev/null | sed -n 's/.* version \([0-9]*\).*/\1/p')
TEST_LIBRARY_SOURCES += $(RECORDER_LIBRARY_SOURCES)

$(RECORDER): $(call objects,$(RECORDER_SOURCES) $(call sources,core/util)) $(RECORDER)-qemu.so
	$(LINK) $(filter %.o,$^) -lipt $(CORE_LIBS) -o $@

# qemu loads this, so it is built without sanitizers or coverage.
$(RECORDER)-qemu.so: $(QEMU_PLUGIN_SOURCES) tests/recorder/log.h tests/recorder/observer.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -Itests -O2 -shared -fPIC -fvisibility=hidden \
		$(addprefix -DQEMU_MAJOR=,$(QEMU_MAJOR)) $(QEMU_PLUGIN_SOURCES) -pthread -ldl -o $@

test-inputs: $(PROGRAMS)/static-calls $(PROGRAMS)/static-crash

include tests/recorder/recordings.mk
