# It rises only if a binary built with earlier headers could stop working.
ABI := 1
VERSION := $(shell sed -n 's/.*define AUXFLOW_VERSION "\(.*\)"/\1/p' core/include/auxflow/base.h)
SONAME := libauxflow.so.$(ABI)
EXPORTS := core/exports.map
PRIVATE_EXPORTS := $(BUILD)/private-exports.map
LIBRARY := $(BUILD)/libauxflow.so
CORE_OBJECTS := $(call objects,$(call sources,core))
CORE_CFLAGS = -Icore -DLIBRARY_ABI='"$(ABI)"' $(call package_cflags,libelf libdw libdeflate liblzma libzstd)
# Debian ships no pkg-config files for Zydis and libiberty.
CORE_LIBS = $(call package_libs,libelf libdw libdeflate liblzma libzstd) -lZydis -liberty

$(CORE_OBJECTS): LOCAL_CFLAGS = $(CORE_CFLAGS)

# A sanitizer's functions may be left for the program to define.
LINK_LIBRARY = $(LINK) -shared -Wl,-soname,$(@F) $(if $(SANITIZE),,-z defs) -o $@ \
	$(addprefix -Xlinker --version-script=,$(filter %.map,$^)) $(filter-out %.map,$^)

# Private functions have the release in their symbol version, so that the auxflow program refuses
# to start with the library of another release.
$(PRIVATE_EXPORTS): $(wildcard core/include/private/*.h) core/include/auxflow/base.h
	@mkdir -p $(@D)
	{ echo 'AUXFLOW_PRIVATE_$(VERSION) { global:'; cat $^ | tr '\n;' ' \n' | \
		sed -n 's/.*AUXFLOW_PRIVATE [^(]*\(auxflow_[a-z_0-9]*\)(.*/\1;/p'; echo '};'; } >$@

$(BUILD)/$(SONAME): $(CORE_OBJECTS) $(EXPORTS) $(PRIVATE_EXPORTS)
	$(LINK_LIBRARY) $(CORE_LIBS)

$(LIBRARY): $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

all: $(LIBRARY)
