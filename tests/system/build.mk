TEST_LIBRARY_SOURCES += tests/system/commands.c tests/system/score.c tests/system/handmade.c \
	tests/system/listing.c

$(BUILD)/tests/system/observer.so: $(call objects,tests/system/observer.c) | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -L$(BUILD) -lauxflow -o $@

test-inputs: $(BUILD)/tests/system/observer.so
