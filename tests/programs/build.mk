# The programs that the recorder traces. Their flags are fixed, whatever the product is built with.
PROGRAMS := $(BUILD)/programs
PROGRAM_FLAGS := -O2 -g -Wall -Wextra -D_GNU_SOURCE -pthread -fcf-protection=none -Wl,--build-id

$(PROGRAMS)/%: tests/programs/%.c
	@mkdir -p $(@D)
	gcc $(PROGRAM_FLAGS) $< -ldl -o $@

# Its own copy of libstdc++ has symbols, and spares the trace a long dynamic link.
$(PROGRAMS)/exceptions: tests/programs/exceptions.cc
	@mkdir -p $(@D)
	g++ $(PROGRAM_FLAGS) -static-libstdc++ $< -o $@

$(PROGRAMS)/retpolines: tests/programs/calls.c
	@mkdir -p $(@D)
	gcc $(PROGRAM_FLAGS) -mindirect-branch=thunk -mfunction-return=thunk $< -o $@

$(PROGRAMS)/first.so $(PROGRAMS)/second.so: tests/programs/library.c
	@mkdir -p $(@D)
	gcc $(PROGRAM_FLAGS) -shared -fPIC $(if $(findstring second,$(@F)),-DSECOND) $< -o $@

# No dynamic linking, which is most of a short run.
$(PROGRAMS)/static-%: tests/programs/%.c
	@mkdir -p $(@D)
	gcc $(PROGRAM_FLAGS) -static $< -o $@

test-inputs: $(PROGRAMS)/static-planted $(PROGRAMS)/crash $(PROGRAMS)/server
