$(BUILD)/tests/crossings.so: Documentation/examples/dlfilters/crossings.c
	@mkdir -p $(@D)
	$(CC) -O2 -shared -fPIC $< -o $@

bench-inputs: $(BUILD)/tests/crossings.so
