SONAME := libauxflow.so.0
LIBRARY := $(BUILD)/libauxflow.so
CORE_OBJECTS := $(call objects,$(call sources,core))
CORE_CFLAGS = -Icore $(call package_cflags,libelf libdw)
# Debian ships no pkg-config files for Zydis and libiberty.
CORE_LIBS = $(call package_libs,libelf libdw) -lZydis -liberty

$(CORE_OBJECTS): LOCAL_CFLAGS = $(CORE_CFLAGS)

$(BUILD)/$(SONAME): $(CORE_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(SONAME),--exclude-libs,ALL $^ $(CORE_LIBS) -o $@

$(LIBRARY): $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

all: $(LIBRARY)
