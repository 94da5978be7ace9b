# libauxflow-perfdata gives other programs the reader. The linker takes from the archive only what
# public.c leads to. auxflow itself needs the reader's insides too, and so has its own copy.
PERFDATA_SONAME := libauxflow-perfdata.so.$(ABI)
PERFDATA_ARCHIVE := $(BUILD)/obj/compat/library/reader.a
COMPAT_CFLAGS += -Icompat/include

$(PERFDATA_ARCHIVE): $(call objects,$(call sources,compat/perfdata compat/options))
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/$(PERFDATA_SONAME): $(call objects,$(call sources,compat/library)) $(PERFDATA_ARCHIVE) \
		$(EXPORTS) | $(LIBRARY)
	$(LINK_LIBRARY) -L$(BUILD) -lauxflow -Wl,-rpath,'$$ORIGIN',--as-needed $(COMPAT_LIBS)

all: $(BUILD)/$(PERFDATA_SONAME)
