# It rises only if a binary built with earlier headers could stop working.
ABI := 0
SONAME := libauxflow.so.$(ABI)
EXPORTS := core/exports.map
LIBRARY := $(BUILD)/libauxflow.so
CORE_OBJECTS := $(call objects,$(call sources,core))
CORE_CFLAGS = -Icore $(call package_cflags,libelf libdw liblzma libzstd)
# Debian ships no pkg-config files for Zydis and libiberty.
CORE_LIBS = $(call package_libs,libelf libdw liblzma libzstd) -lZydis -liberty

$(CORE_OBJECTS): LOCAL_CFLAGS = $(CORE_CFLAGS)

# A sanitizer's functions may be left for the program to define.
LINK_LIBRARY = $(LINK) -shared -Wl,-soname,$(@F),--version-script,$(EXPORTS) \
	$(if $(SANITIZE),,-z defs) -o $@ $(filter-out $(EXPORTS),$^)

$(BUILD)/$(SONAME): $(CORE_OBJECTS) $(EXPORTS)
	$(LINK_LIBRARY) $(CORE_LIBS)

$(LIBRARY): $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

all: $(LIBRARY)
