# Only embed.so links Python, and it is left out where there is none to build with.
# The folder is laid out as a PERF_EXEC_PATH, and is installed whole.
PYTHON_PACKAGE ?= python3-embed
PYTHON_FOLDER := $(BUILD)/python
PYTHON_OBJECTS := $(call objects,$(PYTHON_SOURCES))
PYTHON_CFLAGS = $(call package_cflags,$(PYTHON_PACKAGE))
PYTHON_HELPER_FOLDER := $(PYTHON_FOLDER)/scripts/python/Perf-Trace-Util/lib/Perf/Trace
PYTHON_HELPERS := $(patsubst compat/python/helpers/%,$(PYTHON_HELPER_FOLDER)/%, \
	$(wildcard compat/python/helpers/*.py))
TIDY_FLAGS += $(PYTHON_CFLAGS)

$(PYTHON_OBJECTS): LOCAL_CFLAGS = $(COMPAT_CFLAGS) $(PYTHON_CFLAGS)

$(PYTHON_FOLDER)/embed.so: $(PYTHON_OBJECTS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -L$(BUILD) -lauxflow \
		$(call package_libs,$(PYTHON_PACKAGE) libtraceevent) -o $@

$(PYTHON_HELPER_FOLDER)/%: compat/python/helpers/%
	@mkdir -p $(@D)
	cp $< $@

ifneq ($(call package_libs,$(PYTHON_PACKAGE)),)
all: $(PYTHON_FOLDER)/embed.so $(PYTHON_HELPERS)
endif
