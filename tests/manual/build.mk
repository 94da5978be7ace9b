# Programs that the pages link with the library need its sanitizers.
MANUAL_CFLAGS = -DSANITIZERS='"$(if $(SANITIZE),-fsanitize=$(SANITIZE))"' \
	-DSTAGE='"$(STAGE)"' -DSTAGED_LIBDIR='"$(STAGED_LIBDIR)"'
TIDY_FLAGS += $(MANUAL_CFLAGS)

$(BUILD)/obj/tests/manual/%.o: LOCAL_CFLAGS = $(TEST_CFLAGS) $(MANUAL_CFLAGS)

# The targets that a page may name. This make only prints its rules, and is not one of ours.
$(BUILD)/tests/manual/targets: Makefile $(wildcard */build.mk */*/build.mk */*/*/build.mk)
	@mkdir -p $(@D)
	@env -i PATH="$$PATH" make -pq .DEFAULT 2>/dev/null | \
		sed -n 's/^\([^#[:space:]:=]*\):\($$\| .*\)/\1/p' >$@

test-inputs: $(BUILD)/tests/manual/targets
