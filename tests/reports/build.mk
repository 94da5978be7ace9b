# Recordings for the reports alone. They are outside $(RECORDINGS), which other suites visit whole.
REPORT_RECORDINGS := $(BUILD)/report-recordings
TEST_LIBRARY_SOURCES += tests/reports/reports.c

$(PROGRAMS)/stacks: tests/programs/stacks.cc
	@mkdir -p $(@D)
	g++ $(PROGRAM_FLAGS) -static-libstdc++ $< -o $@

$(PROGRAMS)/stacks-retpolines: tests/programs/stacks.cc
	@mkdir -p $(@D)
	g++ $(PROGRAM_FLAGS) -static -mindirect-branch=thunk -mfunction-return=thunk $< -o $@

$(PROGRAMS)/stacks-stripped: $(PROGRAMS)/stacks
	objcopy --strip-all $< $@

$(PROGRAMS)/strange-names: $(PROGRAMS)/names
	objcopy --redefine-sym "strange=$$(printf '</title>&"\047;\n\377\\x')" $< $@

define report_recording
test-inputs: $(REPORT_RECORDINGS)/$(1)/perf.data
$(REPORT_RECORDINGS)/$(1)/perf.data: $(RECORDER) $(PROGRAMS)/$(3)
	@mkdir -p $$(@D)
	env -i PATH="$$$$PATH" $(RECORDER) --tick=30000 --psb-period=2048 --aux-size=8192 $(2) \
		$$(@D) $(PROGRAMS)/$(3) $$(@D)/stacks.txt
endef
$(eval $(call report_recording,stacks,--cpus=2 --cyc,stacks))
$(eval $(call report_recording,retpolines,--deferred-tips,stacks-retpolines))
$(eval $(call report_recording,stripped,,stacks-stripped))
$(eval $(call report_recording,overflow,--overflow=5000,stacks))
$(eval $(call report_recording,names,,strange-names))
$(eval $(call report_recording,crowd,--cpus=2,crowd))
