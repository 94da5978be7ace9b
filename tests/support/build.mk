# "make lint" checks only what changed since it last passed; each file has a stamp under $(LINT).
LINT := $(BUILD)/lint
LINT_FOLDERS := core plugins compat tests $(wildcard .ci Documentation)
lint_files = $(sort $(shell find $(LINT_FOLDERS) -type f \( $(1) \)))
scripts_for = $(shell grep -rlIE '^\#!.*[/ ]($(1))$$' $(LINT_FOLDERS))
FORMAT_FILES = $(call lint_files,-name '*.[ch]' -o -name '*.cc')
# The traced programs do on purpose what a linter warns of.
TIDY_FILES = $(filter-out tests/programs/%,$(call lint_files,-name '*.c'))
PYTHON_FILES = $(call lint_files,-name '*.py')
UNTYPED_FOLDERS := tests/reports/
SHELL_FILES = $(call scripts_for,sh|bash)
# A folder whose sources need more flags than the tests' adds them here.
TIDY_FLAGS += $(LANGUAGE) $(TEST_CFLAGS)

.PHONY: lint lint-stamps lint-includes
lint:
	@$(PACKAGES) require build check lint
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-stamps

lint-includes:
	@tests/support/includes.py

ifneq ($(filter lint-stamps,$(MAKECMDGOALS)),)
lint-stamps: lint-includes $(LINT)/format $(LINT)/python $(LINT)/shell $(TIDY_FILES:%=$(LINT)/%.tidy)
	@echo "The linters found nothing."

$(LINT)/format: $(FORMAT_FILES) .clang-format
	@clang-format --dry-run --Werror $(FORMAT_FILES)
	@mkdir -p $(@D) && touch $@

$(LINT)/python: $(PYTHON_FILES) .flake8
	@$(if $(PYTHON_FILES),flake8 $(PYTHON_FILES))
	@for folder in $(filter-out $(UNTYPED_FOLDERS),$(sort $(dir $(PYTHON_FILES)))); do \
		mypy --strict --ignore-missing-imports --no-error-summary \
			--cache-dir $(LINT)/mypy $$folder*.py || exit; done
	@mkdir -p $(@D) && touch $@

$(LINT)/shell: $(SHELL_FILES)
	@shellcheck $^
	@mkdir -p $(@D) && touch $@

$(LINT)/%.tidy: % .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) > $@ 2>&1 || { cat $@; exit 1; }

-include $(wildcard $(TIDY_FILES:%=$(LINT)/%.tidy.d))
endif
