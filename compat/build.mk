PROGRAM := $(BUILD)/auxflow
PYTHON_SOURCES := $(call sources,compat/python/embed)
COMPAT_OBJECTS := $(call objects,$(filter-out $(PYTHON_SOURCES),$(call sources,compat)))
COMPAT_CFLAGS = -Icompat $(call package_cflags,libtraceevent libzstd)
COMPAT_LIBS = $(call package_libs,libtraceevent libzstd) -lm

$(COMPAT_OBJECTS): LOCAL_CFLAGS = $(COMPAT_CFLAGS)

link_program = $(LINK) $^ -L$(BUILD) -lauxflow -Wl,-rpath,'$(1)' $(COMPAT_LIBS) -o $@

$(PROGRAM): $(COMPAT_OBJECTS) | $(LIBRARY)
	$(call link_program,$$ORIGIN)

all: $(PROGRAM)

include compat/python/build.mk
