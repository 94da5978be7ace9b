PROGRAM := $(BUILD)/auxflow
COMPAT_OBJECTS := $(call objects,$(call sources,compat))
COMPAT_CFLAGS = -Icompat $(call package_cflags,libtraceevent libzstd)
COMPAT_LIBS = $(call package_libs,libtraceevent libzstd) -lm

$(COMPAT_OBJECTS): LOCAL_CFLAGS = $(COMPAT_CFLAGS)

$(PROGRAM): $(COMPAT_OBJECTS) | $(LIBRARY)
	$(LINK) $^ -L$(BUILD) -lauxflow -Wl,-rpath,'$$ORIGIN' $(COMPAT_LIBS) -o $@

all: $(PROGRAM)
