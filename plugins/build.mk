# Each folder is one plugin, built against the public headers alone.
PLUGIN_NAMES := $(notdir $(patsubst %/,%,$(wildcard plugins/*/)))
# Distributions have libipt only for x86.
ifeq ($(shell $(PACKAGES) has verify && echo yes),)
PLUGIN_NAMES := $(filter-out verify,$(PLUGIN_NAMES))
endif
PLUGINS := $(PLUGIN_NAMES:%=$(BUILD)/plugins/%.so)

define plugin_rule
$(BUILD)/plugins/$(1).so: $(call objects,$(call sources,plugins/$(1))) | $(LIBRARY)
	@mkdir -p $$(@D)
	$$(LINK) -shared $$^ -L$(BUILD) -lauxflow $$(PLUGIN_LIBS) -o $$@
endef
$(foreach name,$(PLUGIN_NAMES),$(eval $(call plugin_rule,$(name))))
$(BUILD)/plugins/verify.so: PLUGIN_LIBS = -lipt

all: $(PLUGINS)
