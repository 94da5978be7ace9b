# Each folder describes its own targets in a build.mk. See README for the main ones.

BUILD ?= build
CFLAGS ?= -O2 -g
# WERROR=1 turns warnings into errors; LTO=0 builds faster; SANITIZE=address,undefined or thread.
LTO ?= 1
# CROSS_COMPILE=aarch64-linux-gnu- builds for another processor.
ifdef CROSS_COMPILE
CC := $(CROSS_COMPILE)gcc
AR := $(CROSS_COMPILE)gcc-ar
endif
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	-Wno-unused-parameter $(if $(filter 1,$(WERROR)),-Werror)
IS_CLANG := $(findstring clang,$(shell $(CC) --version 2>&1))
# Unlike gcc, clang warns where a struct's last members are left to be zero.
WARNINGS += $(if $(IS_CLANG),-Wno-missing-field-initializers)
MODE := $(if $(filter 1,$(LTO)),-flto=auto) \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LANGUAGE := -std=c11 -D_GNU_SOURCE -Icore/include
# Trace time is computed in doubles, and a fused multiply-add would round it unlike perf.
# char is signed, as it is for the perf that recorded on x86, although Arm's is not.
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) $(MODE) -pthread -fPIC -fvisibility=hidden \
	-fno-semantic-interposition -ffp-contract=off -fsigned-char $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS)
PACKAGES = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' LDFLAGS='$(LDFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' \
	compat/cli/package/packages

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
package_cflags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(1) 2>/dev/null))
package_libs = $(shell $(PKG_CONFIG) --libs $(1) 2>/dev/null)

.DELETE_ON_ERROR:
.PHONY: all clean
all:

# One line that names the missing packages is clearer than the compiler's errors.
$(BUILD)/packages-found:
	@$(PACKAGES) require build
	@$(PACKAGES) has verify || echo 'libipt is missing, so the command verify is left out.'
	@$(if $(call package_libs,$(PYTHON_PACKAGE)),,echo 'Python 3 is missing, so script -s is left out.')
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/packages-found
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LOCAL_CFLAGS) -MMD -MP -c $< -o $@

include core/build.mk plugins/build.mk compat/build.mk
include compat/library/build.mk compat/cli/package/build.mk
# The product builds and installs without its tests.
include $(wildcard tests/build.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

clean:
	rm -rf $(BUILD)
