# make bench [SECTIONS="decode branches"] [SIZE=0.1] [PERF=path]
LIBIPT_BLOCKS := $(BUILD)/tests/libipt-blocks
SIZE ?= 1

$(LIBIPT_BLOCKS): $(call objects,tests/bench/libipt_blocks.c $(call sources,core/util))
	@mkdir -p $(@D)
	$(LINK) $^ -lipt -o $@

.PHONY: bench bench-inputs
bench:
	@$(PACKAGES) require build record check
	@$(MAKE) -s $(PARALLEL) all bench-inputs
	@python3 -B tests/bench/bench.py --build $(BUILD) --size $(SIZE) $(SECTIONS)

bench-inputs: $(LIBIPT_BLOCKS) $(addprefix $(BUILD)/,record tests/make-scenario \
	tests/make-changing programs/calls programs/threads)
