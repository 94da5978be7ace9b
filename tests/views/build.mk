TEST_LIBRARY_SOURCES += plugins/common/short_names.c
UNTYPED_FOLDERS += tests/views/

# A browser is a large package, so "make check" does without one.
.PHONY: check-browser
check-browser:
	@$(PACKAGES) install build record browser
	@$(MAKE) $(PARALLEL) all $(RECORDINGS)/exceptions/perf.data $(REPORT_RECORDINGS)/names/perf.data
	@tests/views/browser.py $(BUILD)
