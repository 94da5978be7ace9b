# Each folder is one plugin, built against the public headers alone. The exception is "common",
# from which the linker gives each plugin what it uses.
PLUGIN_NAMES := $(filter-out common,$(notdir $(patsubst %/,%,$(wildcard plugins/*/))))
PLUGIN_ARCHIVE := $(BUILD)/obj/plugins/common.a
# Distributions have libipt only for x86.
ifeq ($(shell $(PACKAGES) has verify && echo yes),)
PLUGIN_NAMES := $(filter-out verify,$(PLUGIN_NAMES))
endif
PLUGINS := $(PLUGIN_NAMES:%=$(BUILD)/plugins/%.so)

$(PLUGIN_ARCHIVE): $(call objects,$(call sources,plugins/common))
	@rm -f $@ && $(AR) qcs $@ $^

define plugin_rule
$(BUILD)/plugins/$(1).so: $(call objects,$(call sources,plugins/$(1))) $(PLUGIN_ARCHIVE) \
		| $(LIBRARY)
	@mkdir -p $$(@D)
	$$(LINK) -shared $$^ -L$(BUILD) -lauxflow $$(PLUGIN_LIBS) -o $$@
endef
$(foreach name,$(PLUGIN_NAMES),$(eval $(call plugin_rule,$(name))))
$(BUILD)/plugins/verify.so: PLUGIN_LIBS = -lipt

all: $(PLUGINS)
