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

$(PROGRAMS)/tails-retpolines: tests/programs/tails.c
	@mkdir -p $(@D)
	gcc $(PROGRAM_FLAGS) -mindirect-branch=thunk -mfunction-return=thunk $< -o $@

$(PROGRAMS)/goroutines: PROGRAM_FLAGS += -static -O1
$(PROGRAMS)/inlines: PROGRAM_FLAGS += -no-pie

# Two libraries of one name, and two copies in the program, of which one has no debug information.
$(PROGRAMS)/twins: tests/programs/twin.c
	@mkdir -p $(@D)/four $(@D)/five
	gcc $(PROGRAM_FLAGS) -DCALLS=4 -shared -fPIC $< -o $(@D)/four/libtwin.so
	gcc $(PROGRAM_FLAGS) -DCALLS=5 -shared -fPIC $< -o $(@D)/five/libtwin.so
	cp $< $(@D)/three.c
	gcc $(PROGRAM_FLAGS) -DCALLS=3 -g0 -c $(@D)/three.c -o $(@D)/three.o
	gcc $(PROGRAM_FLAGS) $< $(@D)/three.o -Wl,--no-as-needed \
		$(abspath $(@D)/four/libtwin.so $(@D)/five/libtwin.so) -o $@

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
$(eval $(call report_recording,tails,--cyc,tails))
$(eval $(call report_recording,tails-retpolines,--cyc,tails-retpolines))
$(eval $(call report_recording,twins,,twins))
$(eval $(call report_recording,inlines,--cyc,inlines))
$(eval $(call report_recording,goroutines,--cyc,goroutines))
$(eval $(call report_recording,crowd,--cpus=2,crowd))
