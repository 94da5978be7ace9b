TEST_LIBRARY_SOURCES += plugins/common/short_names.c plugins/diff/names.c
UNTYPED_FOLDERS += tests/views/

# Two builds of one program. Each has a function whose name a spreadsheet would run.
# Padding before a loop counts as instructions, so it must be the same in both.
$(PROGRAMS)/build-old $(PROGRAMS)/build-new: $(PROGRAMS)/build-%: tests/programs/builds.c
	@mkdir -p $(@D)
	gcc $(PROGRAM_FLAGS) -falign-functions=64 -static $(if $(filter new,$*),-DNEW) $< -o $@
	objcopy --redefine-sym "formula=$$(printf '=1+1,"a"\nb')" --strip-symbol=nameless $@
$(eval $(call report_recording,build-old,--cyc,build-old))
$(eval $(call report_recording,build-new,--cyc,build-new))

# A browser is a large package, so "make check" does without one.
.PHONY: check-browser
check-browser:
	@$(PACKAGES) install build record browser
	@$(MAKE) $(PARALLEL) all $(RECORDINGS)/exceptions/perf.data $(REPORT_RECORDINGS)/names/perf.data
	@tests/views/browser.py $(BUILD)
