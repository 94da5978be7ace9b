# It is loaded into debuginfod, so it is built without a sanitizer.
$(BUILD)/tests/files/loopback.so: tests/files/loopback.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -shared -fPIC $< -o $@

test-inputs: $(BUILD)/tests/files/loopback.so
