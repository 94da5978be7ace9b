# make check-distributions [SYSTEMS=forky-clang] [MAKE_THERE='LTO=0 SUITES=user/%']
SYSTEMS ?= trixie forky forky-clang trixie-arm64

.PHONY: check-distributions
check-distributions:
	@$(PACKAGES) install build record roots
	@$(if $(filter %-arm64,$(SYSTEMS)),$(MAKE) -s $(PARALLEL) all recordings $(MAKE_SCENARIO))
	@mkdir -p $(BUILD) && tests/distributions/run $(BUILD) $(SYSTEMS)
