# make install, make uninstall and make deb.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

# The installed program finds the library by a relative path, and the library finds the rest
# beside itself, so that the whole tree can be moved. Each such path has its own link.
LIB_FROM_BIN := $(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')
INSTALLED_PROGRAM := $(BUILD)/installed/$(firstword $(shell echo '$(LIB_FROM_BIN)' | cksum))/auxflow

$(INSTALLED_PROGRAM): $(COMPAT_OBJECTS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(call link_program,$$ORIGIN/$(LIB_FROM_BIN))

package_files = DESTDIR='$(2)' PREFIX='$(PREFIX)' BINDIR='$(BINDIR)' LIBDIR='$(LIBDIR)' \
	INCLUDEDIR='$(INCLUDEDIR)' DATADIR='$(DATADIR)' VERSION=$(VERSION) ABI=$(ABI) \
	BUILD='$(BUILD)' PROGRAM='$(INSTALLED_PROGRAM)' PLUGINS='$(PLUGINS)' \
	compat/cli/package/files $(1)

.PHONY: install uninstall deb
install: all $(INSTALLED_PROGRAM)
install uninstall:
	@$(call package_files,$@,$(DESTDIR))

DEB_ROOT := $(BUILD)/deb/debian/auxflow
deb: all
	@$(PACKAGES) require deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install DESTDIR='$(abspath $(DEB_ROOT))' PREFIX=/usr \
		BINDIR=/usr/bin INCLUDEDIR=/usr/include DATADIR=/usr/share \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	@compat/cli/package/make-deb $(BUILD)/deb $(VERSION) $(ABI) $(BUILD)
