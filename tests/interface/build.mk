# The examples are built as an outsider would: against an installed copy, through pkg-config.
STAGE := $(abspath $(BUILD))/stage
EXAMPLES := $(BUILD)/examples
EXAMPLE_PLUGINS := $(patsubst Documentation/examples/%.c,$(EXAMPLES)/%.so,\
	$(filter-out %/host.c,$(wildcard Documentation/examples/*.c)))
STAGED_LIBDIR := $(STAGE)$(abspath $(LIBDIR))
staged_flags = $$(PKG_CONFIG_LIBDIR=$(STAGED_LIBDIR)/pkgconfig PKG_CONFIG_SYSROOT_DIR=$(STAGE) \
	PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1 \
	pkg-config --cflags --libs $(1))
OUTSIDER = $(CC) -std=c11 -pedantic $(WARNINGS) $(filter-out -flto%,$(MODE)) -O1 -g
INTERFACE_CFLAGS = -DOUTSIDER='"$(OUTSIDER)"' -DBUILD_AS_GIVEN='"$(BUILD)"'
TIDY_FLAGS += $(INTERFACE_CFLAGS)

$(BUILD)/obj/tests/interface/%.o: LOCAL_CFLAGS = $(TEST_CFLAGS) $(INTERFACE_CFLAGS)

$(STAGE)/.done: $(PROGRAM) $(INSTALLED_PROGRAM) $(BUILD)/$(SONAME) $(BUILD)/$(PERFDATA_SONAME) \
		$(PLUGINS) $(wildcard */include/auxflow/*.h compat/cli/package/*) | all
	@rm -rf $(STAGE)
	@$(call package_files,install,$(STAGE))
	@touch $@

$(EXAMPLES)/%.so: Documentation/examples/%.c $(STAGE)/.done
	@mkdir -p $(@D)
	$(OUTSIDER) -shared -fPIC $< $(call staged_flags,auxflow) -o $@

$(EXAMPLES)/host: Documentation/examples/host.c $(STAGE)/.done
	@mkdir -p $(@D)
	$(OUTSIDER) $< $(call staged_flags,auxflow-perfdata) -Wl,-rpath,$(STAGED_LIBDIR) -o $@

# The suites' own plugins.
INTERFACE_FIXTURES := $(BUILD)/tests/interface/fixtures
$(INTERFACE_FIXTURES)/%.so: tests/interface/fixtures/%.c $(STAGE)/.done
	@mkdir -p $(@D)
	$(OUTSIDER) -shared -fPIC $< $(call staged_flags,auxflow) -o $@

.PHONY: examples check-abi abi-baseline check-clone check-deb
examples: $(EXAMPLE_PLUGINS) $(EXAMPLES)/host
test-inputs: examples $(patsubst tests/%.c,$(BUILD)/tests/%.so,$(wildcard tests/interface/fixtures/*.c))

check-abi abi-baseline: $(BUILD)/$(SONAME) $(BUILD)/$(PERFDATA_SONAME)
	@$(PACKAGES) install check
	@CC='$(CC)' tests/interface/interface.py $(if $(filter check-abi,$@),check,write) \
		core/interface.txt --headers core/include compat/include --libraries $^

check-clone: all $(BUILD)/recordings/calls/perf.data
	@$(PACKAGES) install deb
	@tests/interface/outside clone $(BUILD)

check-deb: $(BUILD)/recordings/calls/perf.data
	@$(PACKAGES) install deb
	@$(MAKE) --no-print-directory deb
	@tests/interface/outside deb $(BUILD) $(BUILD)/auxflow_$(VERSION)_$$(dpkg --print-architecture).deb
