# The recordings that suites get from test_recording(NAME): name, recorder options, command.
# A short tick gives even these brief runs interrupts and migrations.
RECORDINGS := $(BUILD)/recordings
.PHONY: recordings
test-inputs: recordings

define recording
recordings: $(RECORDINGS)/$(1)/perf.data
$(RECORDINGS)/$(1)/perf.data: $(RECORDER) $(filter $(BUILD)/%,$(3)) tests/recorder/recordings.mk
	@mkdir -p $$(@D)
	env -i PATH="$$$$PATH" $(RECORDER) --tick=30000 --psb-period=2048 --aux-size=8192 \
		$(strip $(2)) $$(@D) $(strip $(3))
endef
record = $(eval $(call recording,$(1),$(2),$(3)))

$(call record,calls,,$(PROGRAMS)/calls 20)
$(call record,cyc,--cyc --frequency-changes,$(PROGRAMS)/calls 20)
$(call record,coarse-time,--cyc --cyc-threshold=32 --mtc-period=9 --long-tnt,$(PROGRAMS)/calls 20)
$(call record,no-return-compression,--no-return-compression --no-mtc,$(PROGRAMS)/calls 10)
$(call record,retpolines,--deferred-tips,$(PROGRAMS)/retpolines 10)
$(call record,long-tnt,--long-tnt --deferred-tips,$(PROGRAMS)/calls 20)
$(call record,one-psb,--psb-period=0 --cyc,$(PROGRAMS)/calls 20)
$(call record,overflow,--overflow=5000 --cyc,$(PROGRAMS)/calls 20)
$(call record,timeless,--per-thread --no-tsc,$(PROGRAMS)/threads 2 40)
$(call record,per-thread,--per-thread,$(PROGRAMS)/threads 3 40)
$(call record,threads,--cpus=3,$(PROGRAMS)/threads 5 60)
$(call record,threads-cyc,--cpus=4 --cyc --frequency-changes --psb-period=512,$(PROGRAMS)/threads 4 60)
$(call record,many-cpus,--cpus=7 --cyc,$(PROGRAMS)/threads 7 25)
$(call record,lost,--cpus=3 --lose=8000 --per-task-switches,$(PROGRAMS)/threads 4 60)
$(call record,jumps,,$(PROGRAMS)/jumps)
$(call record,exceptions,--cyc,$(PROGRAMS)/exceptions)
$(call record,processes,--cpus=3,$(PROGRAMS)/processes $(PROGRAMS)/calls 2)
$(call record,dlopen,,$(PROGRAMS)/loader $(PROGRAMS)/first.so $(PROGRAMS)/second.so)
$(call record,pipe,--pipe,$(PROGRAMS)/threads 2 40)
$(call record,ls,,/bin/ls -l /usr)
